"""Compiles the scan's step and the density Op that it feeds into one numba loop per subject.

Nothing here knows a rule or a density: the loop and its derivative are generated from a trial's graph.
"""
