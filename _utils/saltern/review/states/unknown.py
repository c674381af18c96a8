"""What only the minion knows."""

from collections.abc import Mapping
from typing import Any, NamedTuple, NoReturn

from saltern.review.sources.fleet import Fleet


class OnlyTheMinionKnows(BaseException):
    """Stops a render. It is no Exception, since Salt's functions would catch that and go on."""


class Unknown(NamedTuple):
    """An SLS that was not rendered or, with a `path`, a file. The call is at `file` and `line`."""

    sls: str
    path: str | None
    call: str
    file: str
    line: int


class Unknowable:
    """A variable that a template may have, and may not use."""

    def __init__(self, name: str) -> None:
        self._name = name

    def _refuse(self, *_: Any) -> NoReturn:
        raise OnlyTheMinionKnows(self._name)

    __getattr__ = __getitem__ = __iter__ = __len__ = __contains__ = __add__ = __radd__ = _refuse
    __str__ = __repr__ = __bool__ = __eq__ = __hash__ = _refuse


def listed(found: Mapping[Unknown, int], fleet: Fleet) -> list[dict[str, Any]]:
    """For a report, the commonest first. A set of minions is a number with one bit for each."""
    order = sorted(found, key=lambda each: (-found[each].bit_count(), str(each)))
    return [{**each._asdict(), "minions": fleet.named(found[each])} for each in order]
