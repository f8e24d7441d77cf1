data { int N; int S; int I; array[N] int subject; array[N] int item; vector[N] y; }
parameters { real mu; vector<lower=0>[3] sigma; vector[S] by_subject; vector[I] by_item; }
model {
  mu ~ normal(0, 5);
  sigma ~ normal(0, 1);
  by_subject ~ normal(0, sigma[1]);
  by_item ~ normal(0, sigma[2]);
  y ~ normal((mu + by_subject)[subject] + by_item[item], sigma[3]);
}
