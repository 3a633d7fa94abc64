"""The default sampler. Given the populations, the subjects are independent, and each has moves of its own.

One iteration of a chain:

1. Several sweeps. In each, every subject tries a jump from a mixture that covers its modes, and now and then a
   Hamiltonian step (`subjects`). Then the populations are updated given the subjects (`groups`).
2. The populations that their subjects pin down move again and carry the subjects along, guided by a normal
   approximation of each subject's likelihood. The true likelihood accepts or rejects the whole move (`groups`).
3. Populations that trade off against each other move together, with their subjects (`ridges`, `products`).

The approximations and mixtures come from the warm-up (`adaptation`, `modes`). They shape proposals only.
"""
