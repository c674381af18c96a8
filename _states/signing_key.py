"""Keys that sign a package repository, trusted by their fingerprints."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from salt.exceptions import MinionError

from saltern.bootstrap import failure, outcome, packages
from saltern.common import disk
from saltern.errors import SalternError
from saltern.platforms import declare

declare("linux")


def present(name: str, source: str, fingerprint: str | list[str]) -> dict[str, Any]:
    """Make the file hold the keys with these fingerprints, ASCII-armoured, and no other.

    The source is fetched only when the file does not hold them already. It needs `gpg`.

    Example:

        example_key:
          signing_key.present:
            - name: /etc/apt/keyrings/example.asc
            - source: https://packages.example.com/key.asc
            - fingerprint: 10857FFDD3F91EAE577A21D664CBBC8173D76B3F
    """
    try:
        wanted = packages.fingerprints(fingerprint)
        if packages.holds_exactly(Path(name), wanted):
            return outcome(name, f"{name} holds the right keys")
        changes = {"fingerprints": sorted(wanted)}
        if __opts__["test"]:
            return outcome(name, f"Would fetch {name}", changes, test=True)
        download = __salt__["cp.cache_file"](source, __env__)
        if not download:
            raise SalternError("the source was not found")
        keys = packages.extract(Path(download).read_bytes(), wanted)
        Path(name).parent.mkdir(mode=0o755, parents=True, exist_ok=True)
        disk.write_atomically(Path(name), keys, mode=0o644)
    except (SalternError, MinionError, OSError) as error:
        return failure(name, f"Cannot fetch {name}: {error}")
    return outcome(name, f"{name} holds the right keys", changes)
