"""Differential-evolution MCMC: the paper's population sampler, and a PyMC step method."""
