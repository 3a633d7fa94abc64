// The RL-ARD with the library's default priors and no lapses. The populations are non-centred.
data {
  int<lower=1> n_trials, n_subjects, n_options;
  array[n_subjects + 1] int starts;
  array[n_trials] int subject, chosen, other;
  vector[n_trials] rt, reward;
  vector[6] prior_mean, prior_sd;
}
parameters {
  vector[6] group_mean;
  vector<lower=0>[6] group_sd;
  matrix[n_subjects, 6] score;
}
transformed parameters {
  matrix[n_subjects, 6] link = rep_matrix(group_mean', n_subjects) + diag_post_multiply(score, group_sd);
}
model {
  group_mean ~ normal(prior_mean, prior_sd);
  group_sd ~ gamma(1, 1);
  to_vector(score) ~ std_normal();

  vector[n_trials] mine, theirs;
  for (s in 1:n_subjects) {
    real alpha = Phi(link[s, 1]);
    vector[n_options] q = zeros_vector(n_options);
    for (i in starts[s]:(starts[s + 1] - 1)) {
      mine[i] = q[chosen[i]];
      theirs[i] = q[other[i]];
      q[chosen[i]] += alpha * (reward[i] - mine[i]);
    }
  }
  vector[n_trials] a = exp(link[:, 2])[subject];
  vector[n_trials] t = fmax(rt - exp(link[:, 3])[subject], 1e-6);
  vector[n_trials] common = link[subject, 4] + link[subject, 6] .* (mine + theirs);
  vector[n_trials] advantage = exp(link[:, 5])[subject] .* (mine - theirs);
  vector[n_trials] loser = common - advantage;
  vector[n_trials] root = sqrt(2 * t);
  vector[n_trials] density = a ./ (sqrt(pi()) * root .* t) .* exp(-square((a - (common + advantage) .* t) ./ root));
  vector[n_trials] travelled = loser .* t;
  vector[n_trials] survival = 0.5 * (erfc((travelled - a) ./ root) - exp(2 * a .* loser) .* erfc((travelled + a) ./ root));
  target += log(fmax(density .* survival, 1e-10));
}
