from .errors import InputError as InputError
from .data import Trials as Trials
from .data import datasets as datasets
from .data import read_trials as read_trials
