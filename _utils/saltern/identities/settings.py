"""The hub's own keys in a `proxy:` block. The provider reads the rest."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from saltern.errors import SalternError


@dataclass(frozen=True)
class HubSettings:
    # Seconds between discoveries.
    refresh_interval: float = 300
    # Seconds for which a sharp loss must last before it counts as confirmed.
    confirm_after: float = 3600
    # Jobs that run at once. Each is one process.
    max_jobs: float = 32

    @classmethod
    def of(cls, block: Mapping[str, Any]) -> "HubSettings":
        numbers = {one.name: block[one.name] for one in fields(cls) if one.name in block}
        for name, value in numbers.items():
            if type(value) not in (int, float) or not 1 <= value < 10**9:
                raise SalternError(f"proxy:{name} must be a number, 1 or more")
        return cls(**numbers)
