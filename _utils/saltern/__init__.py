"""Saltern's library: plain Python under the loader modules. It never touches a Salt dunder."""

import contextlib
import importlib
import os
import sys


def _fingerprint(folder: str = os.path.dirname(__file__)) -> set[tuple[str, int]]:
    found: set[tuple[str, int]] = set()
    # A sync may be under way.
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.endswith(".py"):
                found.add((entry.path, entry.stat().st_mtime_ns))
            elif entry.name != "__pycache__" and entry.is_dir():
                found |= _fingerprint(entry.path)
    return found


_imported = _fingerprint()
_held = False


def changed() -> bool:
    """Whether a sync has changed the library since this process imported it."""
    return _fingerprint() != _imported


def hold() -> None:
    """Keep this copy for the life of the process. Whoever calls this restarts on `changed()`."""
    global _held
    _held = True
    # The renderers import this after a highstate's sync, when the file may be another release's.
    importlib.import_module("saltern.platforms.sls")


def forget_if_changed() -> None:
    """Make the next import read a changed library afresh.

    After a sync Salt runs the new loader files, but Python keeps what it has imported. So the
    files that Salt runs first call this, through `sys.modules`.
    """
    if not _held and changed():
        for name in [name for name in sys.modules if name.partition(".")[0] == __name__]:
            del sys.modules[name]
        importlib.invalidate_caches()
        # Loader files import inside their functions too, where Salt does not lend them this path.
        if (folder := os.path.dirname(os.path.dirname(__file__))) not in sys.path:
            sys.path.append(folder)
