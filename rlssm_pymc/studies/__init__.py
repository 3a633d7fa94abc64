"""Many fits at once: sets of models, the paper's Table 1, and recovery."""
