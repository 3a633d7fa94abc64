"""The responses, the options that stood behind them, and which one was chosen."""

import re
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from .cells import Codes, Mask, combine, count_distinct, encode, folded, listed, natural_order, translate
from .rows import Rows
from .settings import COLUMNS_BY_RESPONSE, Settings

MISS_CODE = (
    r"-9+|99+|none|null|na|nan|nil|\[\]|[-.?]+|nr|miss(ed|ing)?|omi(t|tted|ssion)|timed?[ _-]?out"
    r"|(too[ _-]?)?(late|slow)|no[ _-]?(resp(onse)?|answer|choice|key)"
)
MAX_RESPONSES = 20
RARE = 0.15  # of an even share: a response that is used less may be a slip of the finger or a typing error
GO_NO_GO = "These look like go/no-go data, which the models do not describe: every option needs a timed response."


@dataclass(frozen=True)
class Offers:
    """For each trial and response, the position in `labels` of the option behind it, or -1."""

    responses: list[str]
    shown: Codes
    labels: list[str]

    def by_response(self, codes: Codes, texts: list[str]) -> Codes:
        """The cells as responses that were on offer, or -1."""
        position = translate(codes, [spelled_as(text, self.responses) for text in texts], self.responses)
        return np.where(self.shown[np.arange(len(codes)), position] >= 0, position, -1)

    def by_option(self, codes: Codes, texts: list[str]) -> Codes:
        """The cells as labels of options: the response behind which each stood, or -1."""
        matches = (self.shown == translate(codes, texts, self.labels)[:, None]) & (self.shown >= 0)
        return np.where(matches.any(axis=1), matches.argmax(axis=1), -1)

    def values(self, learner: Codes) -> tuple[Codes, NDArray[np.str_]]:
        """A code for each option of each subject and state (`learner`), and each code's label."""
        offered = self.shown >= 0
        option = np.full(self.shown.shape, -1)
        option[offered] = combine((learner[:, None] * len(self.labels) + self.shown)[offered])
        label_of = np.empty(option.max() + 1, dtype=np.int64)
        label_of[option[offered]] = self.shown[offered]
        return option, np.array(self.labels)[label_of]


def spelled_as(text: str, known: list[str]) -> str:
    """The known response that `text` means, in whichever letter case."""
    alike = [response for response in known if folded(response) == folded(text)]
    return alike[0] if len(alike) == 1 else text


def named_responses(settings: Settings) -> list[str]:
    """The responses in the user's order, or none if no keyword lists them."""
    lists = {name: list(getattr(settings, name)) for name in ("responses", *COLUMNS_BY_RESPONSE)}
    responses = next(filter(None, lists.values()), [])
    if len(responses) == 1 or len(set(responses)) < len(responses):
        raise InputError(f"`responses` must list two or more different responses, not {responses}.")
    for name, keys in lists.items():
        if keys and sorted(spelled_as(key, responses) for key in keys) != sorted(responses):
            raise InputError(f"`{name}` names the responses {keys}, but they are {responses}. Make them agree.")
    if both := set(map(folded, responses)).intersection(map(folded, settings.missing)):
        raise InputError(f"{listed(both)} is given both as a response and as `missing`. Choose one.")
    return responses


def in_response_order(columns: dict[str, Hashable], responses: list[str]) -> list[Hashable]:
    by_response = {spelled_as(key, responses): header for key, header in columns.items()}
    return [by_response[response] for response in responses]


def read_choices(
    rows: Rows, settings: Settings, answered: Mask, subject: Codes, learner: Codes
) -> tuple[Offers, Codes]:
    """What was on offer, and the position of each trial's response (-1 for a miss)."""
    header = settings.choice
    codes, texts = encode(rows.column(header), empty=())
    codes = np.where(answered, codes, -1)
    responses = named_responses(settings) or _found_responses(rows, header, codes, texts, subject)
    if any(re.fullmatch("no[ _-]?go|withh[oe]ld", folded(response)) for response in responses):
        raise InputError(f"The responses are {listed(responses)}. {GO_NO_GO}")
    if settings.options:
        offers = _read_offers(rows, in_response_order(settings.options, responses), responses)
    else:
        offers = Offers(responses, np.tile(np.arange(len(responses)), (len(rows), 1)), responses)

    as_response = offers.by_response(codes, texts)
    as_option = offers.by_option(codes, texts) if settings.options else as_response
    choice = as_option if (as_option >= 0).sum() > (as_response >= 0).sum() else as_response
    if not settings.responses and (as_option >= 0).sum() == (as_response >= 0).sum() == answered.sum():
        rows.refuse(
            as_option != as_response,
            f"Column {header!r} may hold either the response or the chosen option's label, and they differ",
            f"If it holds responses, add responses={responses}. If it holds labels, give the responses "
            "other names in `options`, such as 'left' and 'right'.",
        )
    rows.refuse(
        answered & (choice < 0),
        f"Column {header!r} holds choices that were not on offer",
        f"The responses are {listed(responses)}. List codes that mean no response in missing=[...]; "
        f"otherwise spell them in `{'options' if settings.options else 'responses'}` as this column does.",
        show=header,
    )
    if len(np.unique(choice[answered])) == 1 and (~answered).mean() > 0.1:
        raise InputError(f"Column {header!r} holds only one response, or none. {GO_NO_GO}")
    if settings.options:
        _check_placeholders(rows, offers, choice)
    elif not named_responses(settings):
        _check_all_on_offer(header, len(responses), choice[answered], learner[answered])
    return offers, choice


def _read_offers(rows: Rows, headers: list[Hashable], responses: list[str]) -> Offers:
    columns = [encode(rows.column(header)) for header in headers]
    labels = sorted({text for _, texts in columns for text in texts}, key=natural_order)
    shown = np.column_stack([translate(codes, texts, labels) for codes, texts in columns])
    rows.refuse(
        (shown >= 0).sum(axis=1) < 2,
        f"Columns {listed(map(repr, headers))} offer fewer than two options",
        "Fill them in, or remove these rows: the models describe free choices only.",
    )
    ranked = np.sort(shown, axis=1)
    rows.refuse(
        ((ranked[:, 1:] == ranked[:, :-1]) & (ranked[:, 1:] >= 0)).any(axis=1),
        f"Columns {listed(map(repr, headers))} put one option behind two responses",
        "Check `options`: each column must hold the label of a different stimulus.",
    )
    return Offers(responses, shown, labels)


def _check_placeholders(rows: Rows, offers: Offers, choice: Codes) -> None:
    chosen = offers.shown[np.flatnonzero(choice >= 0), choice[choice >= 0]]
    for code in np.setdiff1d(np.arange(len(offers.labels)), chosen):
        if re.fullmatch(f"{MISS_CODE}|-1|0|blank|empty", folded(text := offers.labels[code])):
            shown = (offers.shown == code).any(axis=1)
            rows.refuse(
                shown & (text != "0" or shown.sum() >= 20),
                f"The option {text!r} is never chosen, and may mean that nothing was on offer",
                "If so, empty these cells; if it is an option, rename it.",
            )


def _found_responses(rows: Rows, header: Hashable, codes: Codes, texts: list[str], subject: Codes) -> list[str]:
    """The column's distinct responses, if none of them may be something else."""
    answered = codes >= 0
    counts = np.bincount(codes[answered], minlength=len(texts))
    spelling: dict[str, str] = {}
    for code in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]:
        spelling.setdefault(folded(texts[code]), texts[code])
    responses = sorted(spelling.values(), key=natural_order)
    if len(responses) > MAX_RESPONSES:
        raise InputError(
            f"Column {header!r} holds {len(responses):,} different responses: {listed(responses)}. Check "
            "`choice`. If it holds the chosen option's label, give `options`; otherwise list the `responses`."
        )
    position = translate(codes, [folded(text) for text in texts], map(folded, responses))
    is_rare = np.bincount(position[answered]) < RARE * answered.sum() / len(responses)
    doubtful = [
        index
        for index, text in enumerate(responses)
        if re.fullmatch(MISS_CODE, folded(text)) or (len(responses) > 2 and (text in ("0", "-1") or is_rare[index]))
    ]
    rows.refuse(
        np.isin(position, doubtful),
        f"Column {header!r} holds a code that may mean a miss or a stray key",
        f"If it does, give missing={[responses[index] for index in doubtful]}. "
        f"If it is a response like the others, give responses={responses}.",
        show=header,
    )
    if len(responses) < 2:
        raise InputError(
            f"Column {header!r} holds only the response {responses[0]!r}. List all that were possible in "
            "`responses`. If the other was to do nothing, these are go/no-go data, which the models "
            "do not describe."
        )
    if all(len(response) == 1 for response in responses):
        spellings, meanings = (count_distinct(subject[answered], part[answered]) for part in (codes, position))
        if (spellings > meanings).any():
            raise InputError(
                f"Column {header!r} holds letters in both cases: {listed(texts, 12)}. List the `responses`, "
                "each once if the case means nothing, or in both cases if those are different options."
            )
    return responses


def _check_all_on_offer(header: Hashable, responses: int, choice: Codes, learner: Codes) -> None:
    used = count_distinct(learner, choice)
    if used.max() <= responses / 2 and responses > 2 and len(choice) >= 5 * len(used):
        raise InputError(
            f"Column {header!r} holds {responses} responses, but nobody uses more than {used.max()} in one "
            "state, so they seem not to be on offer together. Say what was with `options`, or list "
            "the `responses`."
        )
