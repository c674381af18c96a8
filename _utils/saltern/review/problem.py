"""Something wrong at a place, in words that hold no value and suit many minions at once."""

from typing import Any, NamedTuple


class Problem(NamedTuple):
    file: str
    line: int
    message: str

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else self.file
        return f"{place}: {self.message}" if place else self.message

    def facts(self) -> dict[str, Any]:
        return {"file": self.file or None, "line": self.line or None, "message": self.message}
