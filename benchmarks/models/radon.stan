data { int N; int J; array[N] int county_idx; vector[N] floor_measure; vector[N] log_radon; }
transformed data { matrix[N, 1] x = to_matrix(floor_measure); }
parameters {
  real mu_alpha;
  real<lower=0> sigma_alpha;
  vector<offset=mu_alpha, multiplier=sigma_alpha>[J] alpha;
  vector[1] beta;
  real<lower=0> sigma_y;
}
model {
  mu_alpha ~ normal(0, 10);
  sigma_alpha ~ normal(0, 1);
  alpha ~ normal(mu_alpha, sigma_alpha);
  beta ~ normal(0, 10);
  sigma_y ~ normal(0, 1);
  log_radon ~ normal_id_glm(x, alpha[county_idx], beta, sigma_y);
}
