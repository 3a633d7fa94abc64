"""Write api.md from the docstrings: python docs/build_api.py"""

import annotationlib
import inspect
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import rlssm_pymc as rl

SECTIONS = {
    "data": "Data",
    "models": "Models",
    "fitting": "Fitting",
    "comparison": "Comparison",
    "simulation": "Simulation",
    "studies": "Many fits",
    "plots": "Plots",
    "reporting": "Report",
    "errors": "Errors",
}


def signature(thing: object) -> str:
    if isinstance(thing, type) and issubclass(thing, BaseException):
        return ""
    parameters = inspect.signature(thing, annotation_format=annotationlib.Format.STRING).parameters.values()
    return str(inspect.Signature([p.replace(annotation=p.empty) for p in parameters if p.name != "self"]))


def entries(name: str, thing: object) -> Iterator[str]:
    """A function or class, and then its documented methods. A module stands for its public functions."""
    if not inspect.ismodule(thing):
        yield f"### `{name}`\n\n```text\n{name}{signature(thing)}\n\n{inspect.getdoc(thing)}\n```\n"
    home = thing.__name__ if inspect.ismodule(thing) else thing.__module__
    for member, value in vars(thing).items():
        if inspect.isfunction(value) and value.__module__ == home and value.__doc__ and not member.startswith("_"):
            yield from entries(f"{name}.{member}", value)


def page() -> str:
    sections = defaultdict(list)
    for name in sorted(rl.__all__, key=str.lower):
        thing = getattr(rl, name)
        sections[inspect.getmodule(thing).__name__.split(".")[1]] += entries(name, thing)
    parts = ["# API\n\nEvery name is in `rlssm_pymc`. `build_api.py` writes this page from the docstrings.\n"]
    for package, title in SECTIONS.items():
        parts += [f"## {title}\n", *sections[package]]
    return "\n".join(parts)


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(page(), encoding="utf-8")
