"""Refusing at once what would only run out of memory later."""

import psutil

from rlssm_pymc.errors import InputError


def check_memory(numbers: float, what: str, fix: str) -> None:
    """`numbers` is how many 8-byte values are held at once."""
    needed, total = 8 * numbers / 1e9, psutil.virtual_memory().total / 1e9
    if needed > total:
        raise InputError(f"{what} would need about {needed:,.0f} GB of memory, and there are {total:,.0f} GB. {fix}")
