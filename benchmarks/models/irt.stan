data { int I; int J; array[I, J] int y; }
parameters {
  real<lower=0> sigma_theta;
  vector[J] theta;
  real<lower=0> sigma_a;
  vector<multiplier=sigma_a>[I] log_a;
  real mu_b;
  real<lower=0> sigma_b;
  vector[I] b;
}
model {
  [sigma_theta, sigma_a, sigma_b] ~ cauchy(0, 2);
  theta ~ normal(0, sigma_theta);
  log_a ~ normal(0, sigma_a);
  mu_b ~ normal(0, 5);
  b ~ normal(mu_b, sigma_b);
  for (i in 1:I) y[i] ~ bernoulli_logit(exp(log_a[i]) * (theta - b[i]));
}
