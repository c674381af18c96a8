"""Why a pillar did not compile. The text goes to the minion, so it quotes no data."""

from __future__ import annotations

from collections.abc import Iterable

from salt.exceptions import SaltException, SaltRenderError

from saltern.errors import SalternError


class PillarError(SalternError, SaltRenderError):
    """A fault in a pillar tree, printed as `file:line: cause`."""

    def __init__(self, cause: str, file: str | None = None, line: int | None = None) -> None:
        self.cause, self.file, self.line = cause, file, line
        self.line_num = line
        SaltException.__init__(self, str(self))

    def __str__(self) -> str:
        if self.file is None:
            return self.cause
        return f"{self.file}{f':{self.line}' if self.line else ''}: {self.cause}"

    def __reduce__(self) -> tuple[type, tuple[str, str | None, int | None]]:
        return type(self), (self.cause, self.file, self.line)

    def at(self, file: str | None, line: int | None = None) -> PillarError:
        """This error, placed in a file unless it already names one."""
        return self if self.file else type(self)(self.cause, file, line)


class MissingFileError(PillarError, FileNotFoundError):
    """A name that must match a file matches none."""


class MissingIncludeError(PillarError, ValueError):
    """The file of an `!include` or a `!read` does not exist."""


def key_name(key: Iterable[object]) -> str:
    """A path of keys as an administrator types it: `a:b:0`."""
    return ":".join(map(str, key))


_KINDS = {type(None): "null", bool: "a boolean", int: "a number", float: "a number", str: "text"}
_KINDS |= {dict: "a mapping", list: "a list"}


def kind_of(value: object) -> str:
    """A value's type in YAML's words, for a message that must not show the value."""
    names = (name for kind, name in _KINDS.items() if isinstance(value, kind))
    return next(names, f"a value of type {type(value).__name__}")
