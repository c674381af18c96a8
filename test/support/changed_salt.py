"""A copy of the installed Salt in which some words are changed, as a later release might."""

import os
import re
from pathlib import Path

import salt

from support import STARTUP

INSTALLED = Path(salt.__file__).parent


def changed_salt(folder, changes):
    """Return the environment in which Python imports the copy.

    `changes` is {file below salt/: {old words: new words}}. Every other file is a link.
    """
    _mirror(INSTALLED, folder / "salt", {INSTALLED / name: new for name, new in changes.items()})
    return os.environ | {"PYTHONPATH": f"{folder}:{STARTUP}"}


def _mirror(source, copy, changes):
    if source in changes:
        text = source.read_text()
        for old, new in changes[source].items():
            text, count = re.subn(rf"(?<!\w){re.escape(old)}(?!\w)", lambda _, new=new: new, text)
            assert count, f"{source} has no {old!r}"
        copy.write_text(text)
    elif any(source in path.parents for path in changes):
        copy.mkdir(parents=True)
        for entry in source.iterdir():
            if entry.name != "__pycache__":
                _mirror(entry, copy / entry.name, changes)
        # Python would write a changed file's bytecode through a link to the whole folder.
        (copy / "__pycache__").mkdir()
        for compiled in source.glob("__pycache__/*.pyc"):
            if source / f"{compiled.name.partition('.')[0]}.py" not in changes:
                (copy / "__pycache__" / compiled.name).symlink_to(compiled)
    else:
        copy.symlink_to(source)
