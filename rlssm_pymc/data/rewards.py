"""Outcomes, their scale, and which response was the best."""

import re
from collections.abc import Hashable

import numpy as np
import pandas as pd

from ..errors import InputError
from .cells import Codes, Floats, Mask, count_distinct, encode, folded, label, listed, to_numbers
from .choices import Offers, in_response_order
from .rows import Rows
from .settings import Settings

CLEAR_Z = 4  # standard errors by which the data must speak against the documented reading of a column


def read_rewards(rows: Rows, settings: Settings, offers: Offers, choice: Codes, subject: Codes) -> tuple[Floats, float]:
    """The outcome shown for each trial and response (else NaN), in the table's units, and the scale."""
    if settings.feedback:
        headers = in_response_order(settings.feedback, offers.responses)
        reward = _by_response(rows, headers, (offers.shown >= 0) & (choice >= 0)[:, None])
    else:
        headers = [settings.reward]
        chosen = choice[:, None] == np.arange(len(offers.responses))
        reward = np.where(chosen, rows.numbers(settings.reward, choice >= 0)[:, None], np.nan)
    name = f"Column {listed(map(repr, headers))}"

    values = _distinct(reward)
    for code in values[np.isin(np.abs(values), (99, 999, 9999))]:
        others = np.abs(values[values != code])
        if len(others) and abs(code) > 5 * others.max() and len(values) > 2:
            rows.refuse(
                (reward == code).any(axis=1) & (label(code) not in settings.missing),
                f"{name} holds {code:g}, which may be a code for no outcome",
                f"If it is, give missing=[{code:g}], or empty these cells.",
            )
            reward[reward == code] = np.nan
    if np.isnan(reward).all():
        raise InputError(f"{name} holds no outcomes. Name the column that the subjects learned from.")
    return reward, settings.reward_scale or _scale(name, reward, subject)


def _scale(name: str, reward: Floats, subject: Codes) -> float:
    values = _distinct(reward)
    largest = float(np.abs(values).max())
    if len(values) > 3:
        raise InputError(
            f"{name} holds {len(values):,} different rewards, from {values[0]:g} to {values[-1]:g}, so their "
            "scale is unclear. Give `reward_scale`, the size of a large reward in this task, and use the "
            "same for every data set that you compare."
        )
    trial, response = np.nonzero(np.abs(reward) > 0)
    sizes = np.abs(reward[trial, response])
    if len(pd.unique(sizes)) > count_distinct(subject[trial], sizes).max(initial=0):
        raise InputError(
            f"{name} holds the rewards {listed(map(label, values))}, but no subject meets them all, so their "
            "scale is unclear. Convert them to one unit, or give `reward_scale` if they are in one already."
        )
    return largest or 1.0


def read_payoffs(rows: Rows, settings: Settings, offers: Offers, reward: Floats) -> Floats:
    """What each response pays on average, in the table's units; NaN where unknown or not on offer."""
    headers = in_response_order(settings.payoffs, offers.responses)
    payoffs = _by_response(rows, headers, offers.shown >= 0)
    values, seen = _distinct(reward), np.isfinite(reward) & np.isfinite(payoffs)
    if len(values) != 2 or not seen.any():
        return payoffs
    low, high = values
    if np.nanmin(payoffs) >= 0 and np.nanmax(payoffs) <= 1:
        # Either averages or chances of winning, and the outcomes tell which.
        from_chances = low + payoffs * (high - low)
        error, rival_error = (abs((reward - means)[seen].sum()) for means in (payoffs, from_chances))
        variance = np.maximum((payoffs - low) * (high - payoffs), 0)[seen].sum()
        if rival_error < error > CLEAR_Z * np.sqrt(variance):
            return from_chances
    slack = 1e-6 * (high - low)
    rows.refuse(
        (seen & ((payoffs < low - slack) | (payoffs > high + slack))).any(axis=1),
        f"`payoffs` lie outside the rewards, which are {low:g} or {high:g}",
        "Give each option's average reward in the rewards' own units, or its chance of winning from 0 to 1.",
    )
    return payoffs


def best_response(payoffs: Floats, offers: Offers) -> Codes:
    """The response that pays most, or -1 for a tie or where a payoff is unknown."""
    offered = np.where(offers.shown >= 0, payoffs, -np.inf)
    best = np.isclose(offered, offered.max(axis=1, keepdims=True), rtol=1e-9, atol=0)
    return np.where(best.sum(axis=1) == 1, best.argmax(axis=1), -1)


def read_correct(rows: Rows, header: Hashable, offers: Offers, choice: Codes, reward: Floats) -> Codes:
    """The right response, from its name, its option's label or, between two, whether the choice was right."""
    codes, texts = encode(rows.column(header))
    correct = max(
        offers.by_response(codes, texts), offers.by_option(codes, texts), key=lambda found: (found >= 0).sum()
    )
    unknown = (codes >= 0) & (correct < 0)
    was_right, unreadable = to_numbers(rows.column(header))
    if len(offers.responses) == 2 and not unreadable.any() and np.isin(_distinct(was_right), (0, 1)).all():
        from_accuracy = np.where((choice < 0) | np.isnan(was_right), -1, np.where(was_right, choice, 1 - choice))
        named_so = re.match(r"acc|is_?correct", folded(header))
        if unknown.any() or named_so or _pays_clearly_more(from_accuracy, correct, choice, reward):
            return from_accuracy
    rows.refuse(
        unknown,
        f"Column {header!r} must name the right response or option, among those on offer",
        f"The responses are {listed(offers.responses)}. Correct it, or give `payoffs` in place of `correct`.",
        show=header,
    )
    return correct


def _pays_clearly_more(correct: Codes, rival: Codes, choice: Codes, reward: Floats) -> bool:
    """Whether rewards go with choosing `correct` more than with choosing `rival`."""
    earned = reward[np.arange(len(choice)), choice]
    seen = np.isfinite(earned)
    if not seen.any():
        return False
    lead = ((choice == correct).astype(float) - (choice == rival))[seen] * (earned[seen] - earned[seen].mean())
    return bool(lead.sum() > CLEAR_Z * np.linalg.norm(lead))


def _by_response(rows: Rows, headers: list[Hashable], used: Mask) -> Floats:
    return np.column_stack([rows.numbers(header, used[:, index]) for index, header in enumerate(headers)])


def _distinct(values: Floats) -> Floats:
    return np.sort(pd.unique(values[np.isfinite(values)]))
