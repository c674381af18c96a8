"""What one refresh leaves for the next, and for `saltern.status`."""

import dataclasses
from dataclasses import dataclass, field
from typing import Any

from saltern.common import disk
from saltern.deploy.site import BASE, Site
from saltern.errors import SalternError

FORMAT = 1


@dataclass
class Ledger:
    """Nothing here is needed to serve: the links are. So one that cannot be read is dropped."""

    fetched: float | None = None
    error: str | None = None
    # By environment. A tag stands in `branches` with its `refs/tags/`.
    branches: dict[str, str] = field(default_factory=dict)
    refused: dict[str, dict[str, Any]] = field(default_factory=dict)
    # By branch or tag.
    skipped: dict[str, str] = field(default_factory=dict)
    # Written before a switch, so that a refresh that is killed after it still gets done.
    stale_file_lists: bool = False
    stale_pillar: list[str] = field(default_factory=list)
    # The base commit whose code is selected.
    code_commit: str | None = None
    # Since when each checkout, and each copy of the code, has been out of use.
    idle_checkouts: dict[str, float] = field(default_factory=dict)
    idle_code: dict[str, float] = field(default_factory=dict)

    @classmethod
    def load(cls, site: Site) -> "Ledger":
        try:
            return cls(**disk.read_record(site.store / "ledger.json", FORMAT))
        except (SalternError, TypeError):
            return cls(stale_file_lists=True, stale_pillar=[BASE])

    def save(self, site: Site) -> None:
        disk.write_record(site.store / "ledger.json", FORMAT, dataclasses.asdict(self))
