"""Tables in, checked `Trials` out; and the published data sets."""

from . import datasets
from .read import read_trials
from .screening import screen
from .trials import Trials

__all__ = ["Trials", "datasets", "read_trials", "screen"]
