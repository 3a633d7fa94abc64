"""Equal bins for response times.

Many experiments read the keys once in each screen frame. Bins that held now two frames and now three would draw
spikes that look like misfit, so their edges are put between the frames.
"""

import numpy as np

from rlssm_pymc.data.cells import Floats

_COVERED = 0.995  # of the times; one very slow response must not squeeze the rest
_RATES = (25, 250)  # Hz. Finer ticks leave no mark on a bin.
_FINE = 1e-4  # seconds
_LONGEST = 5  # seconds of times searched for ticks
_FEWEST = 100  # times; fewer can fall on some grid by chance
_REGULAR = 0.7  # the mean resultant length of times on a grid: 1 if they are exactly on it, 0 if it means nothing


def covered(times: Floats) -> float:
    """Up to where the bins reach."""
    return float(np.nanquantile(times, _COVERED))


def time_bins(times: Floats, bins: int) -> Floats:
    """The edges of about this many bins. The first is at or just before zero."""
    end = covered(times)
    if (found := _ticks(times)) is None:
        return np.linspace(0, end, bins + 1)
    tick, phase = found
    step = max(1, round(end / bins / tick)) * tick
    start = (phase + tick / 2) % tick - tick
    return start + step * np.arange(max(2, np.ceil((end - start) / step)) + 1)


def edges_around(centres: Floats) -> Floats:
    half = (centres[1] - centres[0]) / 2
    return np.append(centres - half, centres[-1] + half)


def _ticks(times: Floats) -> tuple[float, float] | None:
    """The spacing of the coarsest grid that the times lie on, and one of its points."""
    times = times[times < _LONGEST]
    if len(times) < _FEWEST:
        return None
    size = 2**19
    spectrum = np.fft.rfft(np.bincount((times / _FINE).round().astype(int)), size) / len(times)
    rates = np.fft.rfftfreq(size, _FINE)
    regular = np.flatnonzero((rates >= _RATES[0]) & (rates <= _RATES[1]) & (abs(spectrum) > _REGULAR))
    if not len(regular):
        return None
    lowest = regular[rates[regular] < 1.2 * rates[regular[0]]]  # the others are its harmonics
    peak = lowest[abs(spectrum[lowest]).argmax()]
    return 1 / rates[peak], -np.angle(spectrum[peak]) / (2 * np.pi * rates[peak])
