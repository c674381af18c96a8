"""The failure that every area reports to the administrator."""

import difflib
from collections.abc import Iterable

from salt.exceptions import CommandExecutionError


class SalternError(CommandExecutionError):
    """A failure with a cause that the administrator can act on. Its text holds no secret.

    Salt prints a CommandExecutionError as its message and exits with a failing code.
    """


def suggestion(name: object, known: Iterable[object]) -> str:
    """Return " Did you mean 'x'?" for the nearest known name, or nothing if none is near."""
    nearest = difflib.get_close_matches(str(name), [str(other) for other in known], n=1)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""


def describe(error: BaseException) -> str:
    """An error as one line for the administrator."""
    return str(error) if isinstance(error, SalternError) else f"{type(error).__name__}: {error}"
