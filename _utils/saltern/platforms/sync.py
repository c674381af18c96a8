"""Which parts of the platform check a minion's sync has left out."""

from pathlib import Path
from typing import Any

_PARTS = (
    *("renderers.jinja", "renderers.yaml", "renderers.py", "executors.direct_call"),
    *("grains.saltern_platform", "modules.saltern_platforms", "states.saltern_platforms"),
)


def _missing(opts: Any) -> list[str]:
    """By the names that `saltutil.sync_all` lists. Nothing, if this code did not come by a sync."""
    folder = Path(opts["extension_modules"])
    parts = _PARTS if Path(__file__).is_relative_to(folder) else ()
    return [part for part in parts if not folder.joinpath(f"{part.replace('.', '/')}.py").exists()]


def warnings(opts: Any) -> list[str]:
    remedy = "Run saltutil.sync_all, and look at extmod_whitelist and extmod_blacklist."
    names = ", ".join(_missing(opts))
    return [f"Saltern's platform check is missing {names}. {remedy}"] if names else []


def refusing_state(opts: Any) -> str:
    is_missing = "states.saltern_platforms" in _missing(opts)
    return "test.fail_without_changes" if is_missing else "saltern.refused"
