"""Salt's own `roots` back end, on folders and options of our choosing."""

from __future__ import annotations

import collections
import functools
import importlib.util
import types
from collections.abc import Mapping
from typing import Any

import salt.fileserver

from saltern.compat.probes import mentions, probe

is_ignored = salt.fileserver.is_file_ignored


def backend(opts: Mapping[str, Any], **changes: Any) -> Any:
    """A new instance of the module, so that no other thread sees these options."""
    module = types.ModuleType("salt.fileserver.roots")
    exec(_code(), vars(module))
    vars(module)["__opts__"] = collections.ChainMap(changes, opts)  # type: ignore[arg-type]
    return module


@probe("roots back end", "minions ask for every file, and a state run can span a deploy")
def takes_extra_arguments() -> bool:
    server, roots = salt.fileserver.Fileserver, backend({})
    functions = (roots.file_list, roots.dir_list, roots.file_list_emptydirs, roots.symlink_list)
    return (
        all(mentions(function, "_file_lists") for function in functions)
        and mentions(roots.find_file, "kwargs", "file_roots", "is_file_ignored", "rel")
        and mentions(server.find_file, "?", "kwargs", "is_escaped")
        and mentions(server.serve_file, "find_file", "loc")
    )


@functools.cache
def _code() -> types.CodeType:
    spec: Any = importlib.util.find_spec("salt.fileserver.roots")
    return spec.loader.get_code(spec.name)
