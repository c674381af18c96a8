"""Who holds which id."""

import hashlib
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from saltern.common import disk
from saltern.identities.provider import Member

FORMAT = 1
# An id is a file name, and Salt adds to it. This leaves room for a parent's id of 64.
MAX_NAME = 150
NAME = re.compile(r"[a-z0-9_][a-z0-9_-]*(\.[a-z0-9_][a-z0-9_-]*)*")


@dataclass(frozen=True)
class Roster:
    """The members by their names below the parent, and the parent's grains."""

    members: dict[str, Member]
    grains: dict[str, Any]
    # The name of each member's provider. All the parent's providers share one roster.
    providers: dict[str, str] = field(default_factory=dict)

    @classmethod
    def read(cls, path: Path) -> "Roster":
        record = disk.read_record(path, FORMAT)
        members = {name: Member(**fields) for name, fields in record.get("members", {}).items()}
        return cls(members, record.get("grains", {}), record.get("providers", {}))

    def write(self, path: Path) -> None:
        disk.write_record(path, FORMAT, asdict(self))

    def of(self, providers: Collection[str]) -> dict[str, Member]:
        """The members of these providers."""
        return {
            name: one for name, one in self.members.items() if self.providers.get(name) in providers
        }


def safe(wish: str) -> str:
    """The nearest name that is lower case and plain text in a path, a glob and a list target."""
    name = ".".join(_safe_part(part) for part in wish.split(".") if part) or _digest(wish)
    return name if len(name) <= MAX_NAME else _suffixed(name, wish)


def assign(
    found: Iterable[Member], held: Mapping[str, Member], taken: Collection[str] = ()
) -> dict[str, Member]:
    """Name every member. A holder keeps its name for as long as it wishes for the same one."""
    before = {(member.handle, safe(member.id)): name for name, member in held.items()}
    named: dict[str, Member] = {}
    newcomers = []
    for member in {member.handle: member for member in found}.values():
        if name := before.get((member.handle, safe(member.id))):
            named[name] = member
        else:
            newcomers.append(member)
    # Of those that arrive together, one that is spelled like the name has the best claim.
    newcomers.sort(key=lambda member: (safe(member.id) != member.id.lower(), member.handle))
    latecomers = [
        new
        for new in newcomers
        if safe(new.id) in taken or named.setdefault(safe(new.id), new) is not new
    ]
    for member in latecomers:
        name = safe(member.id)
        while name in named or name in taken:
            name = _suffixed(safe(member.id), member.handle + name)
        named[name] = member
    return named


def is_sharp_loss(held: Collection[str], found: Collection[str], most: int = 0) -> bool:
    """Whether so much is gone that a lost permission is likelier than a deletion.

    `most` is the largest that the inventory has lately been, for a loss may come in steps.
    """
    missing, lost = sum(name not in found for name in held), max(most, len(held)) - len(found)
    return 2 * missing > len(held) or (missing > 0 and lost >= max(2, len(found)))


class LossWatch:
    """Doubts a sharp loss until it is confirmed, or has lasted."""

    def __init__(self) -> None:
        self._sizes: dict[int, float] = {}
        self._began: float | None = None

    def doubts(
        self, held: Collection[str], found: Collection[str], now: float, wait: float
    ) -> bool:
        """A `wait` of 0 confirms the loss."""
        self._sizes = {size: seen for size, seen in self._sizes.items() if now - seen < wait}
        if is_sharp_loss(held, found, max(self._sizes, default=0)):
            self._began = now if self._began is None else self._began
            if now - self._began < wait:
                self._sizes.update(dict.fromkeys(self._sizes, now))
                return True
            self._sizes = {}
        elif wait:
            self._sizes[len(held)] = now
        self._began = None
        return False


def _safe_part(part: str) -> str:
    letters = unicodedata.normalize("NFKD", part.casefold())
    bare = "".join(letter for letter in letters if not unicodedata.combining(letter)).lower()
    return re.sub(r"[^a-z0-9_-]+", "-", bare).strip("-") or _digest(part)


def _suffixed(name: str, seed: str) -> str:
    suffix = _digest(seed)
    return f"{name[: MAX_NAME - len(suffix) - 1].rstrip('.')}-{suffix}"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:6]
