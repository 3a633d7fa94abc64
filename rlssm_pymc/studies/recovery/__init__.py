"""Whether a design recovers parameters and tells models apart, and whether the sampler is calibrated."""
