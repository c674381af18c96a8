"""The administrator's clone. Saltern reads it and never writes to it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from saltern.common import git

USUAL_PLACES = ("/srv/salt/master", "/srv/salt")


def find(opts: Mapping[str, Any], known: str | None = None) -> Path | None:
    """The clone that a masterless run reads from, the known one, or one in a usual place."""
    is_local = opts.get("file_client") == "local"
    roots = opts["file_roots"].get("base", []) if is_local else []
    places = [*(Path(root).parent for root in roots), *map(Path, filter(None, [known]))]
    for place in [*places, *map(Path, USUAL_PLACES)]:
        if (place / ".git").exists() and (place / "states").is_dir():
            return place.resolve()
    return None


def origin(clone: Path) -> str | None:
    return _ask(clone, "remote", "get-url", "origin")


def branch(clone: Path) -> str | None:
    return _ask(clone, "symbolic-ref", "--short", "HEAD")


def _ask(clone: Path, *question: str) -> str | None:
    try:
        with git.trusting_any_owner() as env:
            return git.run("-C", clone, *question, env=env).strip()
    except git.GitError:
        return None
