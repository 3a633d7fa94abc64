"""How fast the library is, in CPU time, side by side with a textbook PyMC model and with Stan."""
