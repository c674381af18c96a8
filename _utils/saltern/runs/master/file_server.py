"""What Saltern adds to the `roots` back end. Whatever goes wrong here, Salt's own answer stands."""

import functools
import logging
from collections.abc import Callable, Mapping
from typing import Any

from saltern.common.options import option
from saltern.compat.runs import roots
from saltern.runs import manifest
from saltern.runs.master import commits, packed_library

log = logging.getLogger(__name__)

_LISTS = ("file_list", "dir_list", "file_list_emptydirs", "symlink_list")


def extend(module: dict[str, Any]) -> None:
    """Wrap the functions in the globals of a module that has run Salt's source."""
    roots.takes_extra_arguments.require()

    def wrap(name: str, ours: Callable[..., Any]) -> None:
        stock = module[name]

        @functools.wraps(stock)
        def function(*args: Any, **kwargs: Any) -> Any:
            try:
                if option(module["__opts__"], "accelerate", True):
                    return ours(module["__opts__"], stock, *args, **kwargs)
            except Exception:
                log.exception("The file server answers as plain Salt does")
            return stock(*args, **kwargs)

        module[name] = function

    wrap("find_file", _find_file)
    wrap("serve_file", _serve_file)
    for name in _LISTS:
        wrap(name, functools.partial(_list, name))


def _find_file(
    opts: Mapping[str, Any], stock: Any, path: str, saltenv: str = "base", **query: Any
) -> dict[str, Any]:
    if path == manifest.QUESTION:
        return {"path": path, "rel": path}
    if query.pop(manifest.BESIDE_COMMIT, None):
        backend, name = _other_roots(opts, saltenv)
        return backend.find_file(path, name)
    found = stock(path, saltenv, **query)
    if packed_library.covers(found["rel"]) and (packed := _packed(opts, saltenv)):
        is_archive = found["rel"] == packed_library.FILE
        return found | {"path": str(packed)} if is_archive else {"path": "", "rel": ""}
    return found


def _serve_file(
    opts: Mapping[str, Any], stock: Any, load: dict[str, Any], found: dict[str, Any]
) -> dict[str, Any]:
    if found["rel"] == manifest.QUESTION:
        answer = _files(opts, load) if "files" in load else _commit(opts, load)
        return {"data": manifest.pack(answer) if answer else b"", "dest": ""}
    if found["rel"] == packed_library.FILE and _packed(opts, load["saltenv"]):
        # Salt serves only what lies in a root.
        anywhere = {load["saltenv"]: [opts["cachedir"]]}
        return roots.backend(opts, file_roots=anywhere).serve_file(load, found)
    return stock(load, found)


def _list(name: str, opts: Mapping[str, Any], stock: Any, load: dict[str, Any]) -> Any:
    if load.get(manifest.BESIDE_COMMIT):
        backend, env = _other_roots(opts, load["saltenv"])
        return getattr(backend, name)(load | {"saltenv": env})
    listed = stock(load)
    return packed_library.hide_parts(listed) if _packed(opts, load["saltenv"]) else listed


def _commit(opts: Mapping[str, Any], load: dict[str, Any]) -> dict[str, Any] | None:
    """The commit that the environment has now, and how it differs from the minion's last."""
    env = load["saltenv"]
    only_roots = list(opts["fileserver_backend"]) == ["roots"]
    answer = {"commit": None, "name": "none", "hash_type": opts["hash_type"]}
    if only_roots and commits.has_no_folder(opts, env):
        return answer | {"is_everything": True, "is_difference": False, "changes": manifest.empty()}
    checkout = commits.checkout_of(opts, env)
    if not (checkout and (name := commits.prepare(opts, env, checkout))):
        return None
    changes, is_difference = commits.changes(commits.folder(opts), str(load.get("have")), name)
    return answer | {
        "commit": checkout.name,
        "name": name,
        "is_everything": only_roots and len(commits.roots_of(opts, env)) == 1,
        "is_difference": is_difference,
        "changes": changes,
    }


def _files(opts: Mapping[str, Any], load: dict[str, Any]) -> dict[str, bytes]:
    """Parts of files that the manifest names, up to about the size of one of Salt's answers."""
    parts: dict[str, bytes] = {}
    room = opts["file_buffer_size"]
    for path, file in commits.files(opts, str(load["name"]), load["files"]):
        with file.open("rb") as stream:
            stream.seek(load["start"])
            parts[path] = stream.read(opts["file_buffer_size"])
        if (room := room - len(parts[path])) <= 0:
            break
    return parts


def _other_roots(opts: Mapping[str, Any], env: str) -> tuple[Any, str]:
    """The back end without the commit, and the name under which Salt caches its lists."""
    name = f"{env}:{manifest.BESIDE_COMMIT}"
    return roots.backend(opts, file_roots={name: commits.roots_of(opts, env)[1:]}), name


def _packed(opts: Mapping[str, Any], env: str) -> Any:
    checkout = commits.checkout_of(opts, env)
    return checkout and packed_library.of(checkout, commits.folder(opts))
