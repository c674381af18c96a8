"""Saltern's library: plain Python under the loader modules. It never touches a Salt dunder."""

import importlib
import os
import sys


def _fingerprint() -> set[tuple[str, int]]:
    folders = os.walk(os.path.dirname(__file__))
    paths = (os.path.join(top, name) for top, _, names in folders for name in names)
    try:
        return {(path, os.stat(path).st_mtime_ns) for path in paths if path.endswith(".py")}
    except OSError:  # A sync is under way.
        return set()


_imported = _fingerprint()
_held = False


def changed() -> bool:
    """Whether a sync has changed the library since this process imported it."""
    return _fingerprint() != _imported


def hold() -> None:
    """Keep this copy for the life of the process. Whoever calls this restarts on `changed()`."""
    global _held
    _held = True


def forget_if_changed() -> None:
    """Make the next import read a changed library afresh.

    After a sync Salt runs the new loader files, but Python keeps what it has imported. So the
    files that Salt runs first call this, through `sys.modules`.
    """
    if not _held and changed():
        for name in [name for name in sys.modules if name.partition(".")[0] == __name__]:
            del sys.modules[name]
        importlib.invalidate_caches()
