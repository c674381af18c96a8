"""The old master: its options, its folders, and the place of each folder in the site."""

import glob
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import salt.config

from saltern.common import config_files
from saltern.common.environments import PLACEHOLDER
from saltern.deploy.formulas import layout
from saltern.deploy.site import BASE
from saltern.errors import SalternError
from saltern.pillar import reclass
from saltern.review.in_clone import Flags

DIALECTS = ("tower", "stack", "reclass")
_USUAL_ROOTS = {"file_roots": "/srv/salt", "pillar_roots": "/srv/pillar"}
_FLAGS = {"file_roots": "--file-root", "pillar_roots": "--pillar-root"}
# The kinds of module that a master loads from `extension_modules` and `module_dirs`.
_KINDS = (
    *("auth", "cache", "engines", "fileserver", "modules", "output", "pillar", "queues"),
    *("renderers", "returners", "roster", "runners", "sdb", "states", "tops", "utils", "wheel"),
)


class Folder(NamedTuple):
    """`place` is below the site. Of two folders that have one file, the earlier wins."""

    path: Path
    place: str


@dataclass(frozen=True)
class Estate:
    """`options` are those that its config sets, with the command's flags in their place."""

    options: dict[str, Any]
    folders: list[Folder]
    # Where the config has base's roots, even if a flag names a copy of them.
    homes: list[Folder]
    # Keys and config, which are not copied even if they lie in one of the folders.
    private: set[Path]


def read(flags: Flags, module_dirs: Sequence[Path] = ()) -> Estate:
    if not flags.config and not flags.paths:
        raise SalternError("name the old master's --config, or its --file-root and --pillar-root")
    file = flags.config and (flags.config / "master" if flags.config.is_dir() else flags.config)
    options = _config(file.absolute()) if file else {}
    homes = []
    for kind, given in ("file_roots", flags.file_roots), ("pillar_roots", flags.pillar_roots):
        configured = _base_roots(options, kind) if file else []
        homes += [Folder(root, _place(root, kind)) for root in configured if root.is_absolute()]
        roots = [_existing(root, _FLAGS[kind]) for root in given or configured]
        options[kind] = {**(options.get(kind) or {}), BASE: [*map(str, dict.fromkeys(roots))]}
        options[kind].pop(PLACEHOLDER, None)
    _apply_sources(options, flags.sources)
    options["module_dirs"] = [str(each) for each in _module_dirs(options, module_dirs)]
    roots_folders = [
        Folder(root, _place(root, kind))
        for kind in _USUAL_ROOTS
        for root in map(Path, options[kind][BASE])
    ]
    folders = _with_layered(roots_folders, options)
    for top in map(Path, reversed(options["module_dirs"])):
        found = ((top / name, f"_{kind}") for kind in _KINDS for name in (kind, f"_{kind}"))
        folders += [Folder(path, place) for path, place in found if path.is_dir()]
    if not folders:
        raise SalternError(
            "the config has no roots here; clone its repository, and use --file-root"
        )
    private = (
        [file, Path(f"{file}.d"), file.parent / "pki", file.parent / "gpgkeys"] if file else []
    )
    private += [Path(options[key]) for key in ("pki_dir", "gpg_keydir") if options.get(key)]
    return Estate(options, folders, homes, {path.resolve() for path in private})


def paths_in(config: Any) -> Iterator[str]:
    if isinstance(config, str) and os.path.isabs(config):
        yield config
    elif isinstance(config, list | dict):
        for item in config.values() if isinstance(config, dict) else config:
            yield from paths_in(item)


def _config(file: Path) -> dict[str, Any]:
    """Salt would log a file that does not parse, and go on without its options."""
    if not file.exists() and not Path(f"{file}.d").is_dir():
        raise SalternError(f"{file} does not exist")
    options = config_files.read_file(file)
    includes = [options.get("default_include", "master.d/*.conf"), options.get("include") or []]
    patterns = [each for more in includes for each in ([more] if isinstance(more, str) else more)]
    found = (glob.glob(os.path.join(glob.escape(str(file.parent)), each)) for each in patterns)
    for path in [file, *(Path(each) for paths in found for each in paths)]:
        if fault := config_files.fault(path):
            raise SalternError(fault)
    for more in includes:
        options |= salt.config.include_config(more, str(file), verbose=False)
    for name, kind in (*((name, dict) for name in _USUAL_ROOTS), ("ext_pillar", list)):
        if not isinstance(options.get(name) or kind(), kind):
            raise SalternError(f"{file}: {name} must be a {'list' if kind is list else 'mapping'}")
    return options


def _base_roots(options: dict[str, Any], kind: str) -> list[Path]:
    if not (roots := options.get(kind)):
        return [Path(usual)] if os.path.isdir(usual := _USUAL_ROOTS[kind]) else []
    listed = roots.get(BASE) or roots.get(PLACEHOLDER) or []
    names = [str(root).replace(PLACEHOLDER, BASE) for root in _as_list(listed)]
    return [
        Path(root)
        for name in names
        for root in (sorted(glob.glob(name)) if "*" in name else [name])
    ]


def _existing(folder: Path, flag: str) -> Path:
    if not folder.is_dir():
        raise SalternError(f"there is no folder {folder}; say where its files are with {flag}")
    return folder.resolve()


def _place(root: Path, kind: str) -> str:
    if kind == "pillar_roots":
        return "pillar"
    is_formula = root.name.endswith("-formula") or (root / "FORMULA").is_file()
    if is_formula and not (root / "top.sls").exists():
        return f"{layout.FOLDER}/{root.name.removesuffix('-formula')}"
    return "states"


def _apply_sources(options: dict[str, Any], sources: Sequence[tuple[str, Path]]) -> None:
    """A flag such as --tower says where the files of the config's entry are, or adds an entry."""
    entries = options["ext_pillar"] = [dict(each) for each in options.get("ext_pillar") or []]
    free = entries[:]
    for name, path in sources:
        if entry := next((each for each in free if name in each), None):
            free.remove(entry)
        else:
            entries.append(entry := {})
        if name == "reclass":
            entry[name] = {**(entry.get(name) or {}), "inventory_base_uri": str(path.resolve())}
            options["master_tops"] = {**(options.get("master_tops") or {}), name: entry[name]}
        else:
            entry[name] = str(path.parent.resolve() / path.name)


def _module_dirs(options: dict[str, Any], given: Sequence[Path]) -> list[Path]:
    """The last wins, as in Salt. Those in the cache hold only what was synced from the roots."""
    own = options.pop("extension_modules", None)
    configured = [Path(options.get("root_dir", "/"), own)] if own and "cache" not in own else []
    configured += map(Path, _as_list(options.get("module_dirs") or []))
    return [_existing(folder, "--module-dir") for folder in given or configured]


def _with_layered(roots: list[Folder], options: dict[str, Any]) -> list[Folder]:
    """A layered tree stays where it is in a pillar root. Any other gets a folder of its own."""
    found = []
    for entry in options["ext_pillar"]:
        for name in "tower", "stack":
            for path in (Path(p.replace(PLACEHOLDER, BASE)) for p in paths_in(entry.get(name))):
                found.append(Folder(_existing(path.parent, f"--{name}"), name))
                if not path.is_file():
                    raise SalternError(f"there is no file {path}; say where it is with --{name}")
    for number, folder in enumerate(reclass.folders({"master_tops": {}} | options)):
        if number % 2 == 0 or os.path.exists(folder):
            place = f"reclass/{('nodes', 'classes')[number % 2]}"
            found.append(Folder(_existing(Path(folder), "--reclass"), place))
    folders = roots[:]
    for path, place in sorted(found, key=lambda folder: len(folder.path.parts)):
        pillars = (each.path for each in folders if not is_served(each.place))
        if not any(map(path.is_relative_to, pillars)):
            taken = sum(each.place.startswith(place) for each in folders)
            folders.append(Folder(path, f"{place}_{taken + 1}" if taken else place))
    return folders


def is_served(place: str) -> bool:
    """Whether minions can download what goes there."""
    return place.startswith(("states", "_", layout.FOLDER))


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
