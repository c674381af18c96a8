"""Probes: small checks that this Salt still works in the way that some code here assumes.

What only saves time asks `failure` and falls back to Salt's own way. What protects calls `require`.
"""

from __future__ import annotations

import functools
import importlib
import inspect
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass

from saltern.errors import SalternError


@dataclass
class Probe:
    """`holds` returns something false, or raises, if Salt has changed."""

    name: str
    consequence: str
    holds: Callable[[], object]

    @functools.cached_property
    def failure(self) -> str | None:
        try:
            if self.holds():
                return None
            cause = ""
        except Exception as error:
            cause = f" ({type(error).__name__}: {error})"
        return f"the probe {self.name!r} fails on this Salt{cause}, so {self.consequence}"

    def require(self) -> None:
        if self.failure:
            raise SalternError(self.failure)


def probe(name: str, consequence: str) -> Callable[[Callable[[], object]], Probe]:
    """Make a probe of a function. `consequence` tells the administrator what a failure costs."""
    return functools.partial(Probe, name, consequence)


def mentions(function: Callable[..., object], *names: str) -> bool:
    """Whether Salt's function has each of these as a variable, an attribute or a keyword."""
    code = inspect.unwrap(function).__code__
    keywords = (word for each in code.co_consts if isinstance(each, tuple) for word in each)
    return {*names} <= {*code.co_varnames, *code.co_names, *code.co_consts, *keywords}


def failures() -> list[str]:
    """Run every probe of this package."""
    found: dict[str, None] = {}
    package = importlib.import_module(str(__package__))
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        try:
            members = vars(importlib.import_module(module.name)).values()
        except Exception as error:
            found[f"{module.name} does not load on this Salt: {error}"] = None
            continue
        found |= {one.failure: None for one in members if isinstance(one, Probe) and one.failure}
    return list(found)
