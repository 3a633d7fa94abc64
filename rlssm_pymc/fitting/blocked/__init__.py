"""The default sampler. Given the populations, the subjects are independent, and each has moves of its own.

One iteration of a chain:

1. Each subject takes a Hamiltonian step, and a jump from a mixture that covers its modes (`subjects`).
2. The populations are updated given the subjects (`groups`).
3. The populations move again and carry their subjects along, guided by a normal approximation of each
   subject's likelihood; the true likelihood then accepts or rejects the whole move (`groups`).

The approximations and mixtures come from the warm-up (`adaptation`, `modes`). They shape proposals only.
"""
