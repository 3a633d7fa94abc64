"""Learning rules, decision models and the hierarchy, combined into a `Model`."""
