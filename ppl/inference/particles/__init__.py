"""Methods that weigh many executions: forward, rejection and importance sampling, and SMC."""
