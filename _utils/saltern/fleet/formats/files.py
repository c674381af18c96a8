"""Where each format goes: into a file, or to the standard output."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from saltern.common import disk
from saltern.errors import SalternError
from saltern.fleet.formats import export, page

WRITERS = {"html": page.as_html, "csv": export.as_csv, "prometheus": export.as_prometheus}


def deliver(report: Mapping[str, Any], wishes: Mapping[str, Any]) -> dict[str, Any]:
    """`wishes` gives a format a path, or True to have it printed in the report's place."""
    printed = [name for name, wish in wishes.items() if wish is True]
    if len(printed) > 1:
        raise SalternError(f"only one format can be printed: give {printed[1]} a path")
    written = [
        _write(Path(str(wish)).absolute(), WRITERS[name](report))
        for name, wish in wishes.items()
        if wish and wish is not True
    ]
    if printed:
        return {"text": WRITERS[printed[0]](report), "retcode": report["retcode"]}
    return {**report, "written": written}


def _write(path: Path, text: str) -> str:
    """In one step, so that a web server or a collector never reads a part."""
    try:
        if path.exists() and not path.is_file():
            raise SalternError(f"cannot write {path}: it is not a plain file")
        mode = path.stat().st_mode & 0o777 if path.exists() else 0o644
        disk.write_atomically(Path(os.path.realpath(path)), text, mode)
    except OSError as error:
        cause = f"{error.strerror}. It is written by the user that the master runs as"
        raise SalternError(f"cannot write {path}: {cause}") from None
    return str(path)
