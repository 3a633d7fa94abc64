"""Samplers, maximum likelihood, convergence, and a fit and its file."""
