"""Figures, and the tidy table behind each."""
