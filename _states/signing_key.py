"""Keys that sign a package repository, trusted by their fingerprints."""

from pathlib import Path
from typing import Any

from salt.exceptions import MinionError

from saltern.bootstrap import packages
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
    ret = {"name": name, "result": True, "changes": {}, "comment": f"{name} holds the right keys"}
    try:
        wanted = packages.fingerprints(fingerprint)
        if packages.holds_exactly(Path(name), wanted):
            return ret
        changes = {"fingerprints": sorted(wanted)}
        if __opts__["test"]:
            return ret | {"result": None, "changes": changes, "comment": f"Would fetch {name}"}
        download = __salt__["cp.cache_file"](source, __env__)
        if not download:
            raise SalternError("the source was not found")
        keys = packages.extract(Path(download).read_bytes(), wanted)
        Path(name).parent.mkdir(mode=0o755, parents=True, exist_ok=True)
        disk.write_atomically(Path(name), keys, mode=0o644)
    except (SalternError, MinionError, OSError) as error:
        return ret | {"result": False, "comment": f"Cannot fetch {name}: {error}"}
    return ret | {"changes": changes}
