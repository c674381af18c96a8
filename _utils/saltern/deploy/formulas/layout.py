"""Which files of a formula are served, and under what names.

A name is a path below the state root, as in `salt://`. A path is one below the repository.
"""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path, PurePosixPath

FOLDER = "formulas"
# Authors keep sample pillar and the states of their tests in these.
_ASIDE = re.compile(r"\..*|(test|doc|example|pillar)s?|dev|top\.sls|pillar[._-].*")
_NO_MODULE = re.compile(r"\..*|__init__\.py|__pycache__|README.*")
_VIRTUAL_NAME = re.compile(rb"""^__virtualname__\s*=\s*['"](\w+)""", re.MULTILINE)


def served(paths: Iterable[str]) -> list[tuple[str, str]]:
    """The name and the path of each file that the formulas among these paths serve."""
    entries = defaultdict(list)
    for parts in (path.split("/") for path in paths if path.startswith(f"{FOLDER}/")):
        if len(parts) > 2:
            entries[parts[1], parts[2]].append("/".join(parts[2:]))
    return [
        (name, f"{FOLDER}/{formula}/{name}")
        for (formula, entry), names in sorted(entries.items())
        for name in _served_of(formula, entry, names)
    ]


def _served_of(formula: str, entry: str, names: list[str]) -> list[str]:
    if is_loader_folder(entry):
        return [name for name in names if not _NO_MODULE.fullmatch([*name.split("/"), "."][1])]
    holds_states = any(name.endswith((".sls", ".jinja")) for name in names)
    return names if entry == formula or (holds_states and not _ASIDE.fullmatch(entry)) else []


def is_loader_folder(name: str) -> bool:
    return bool(re.fullmatch("_[a-z_]+", name))


def place_of(name: str, paths: Collection[str]) -> str:
    """The path that gives a file this name. Most loader folders are linked from `states/`."""
    top = name.partition("/")[0]
    return name if is_loader_folder(top) and f"states/{top}" in paths else f"states/{name}"


def own_files(paths: Collection[str]) -> dict[str, str]:
    """The path of each name that the site itself serves."""
    names = {path.removeprefix("states/"): path for path in paths}
    links = {name for name in names if is_loader_folder(name)}
    return {n: path for n, path in names.items() if n not in links and place_of(n, paths) == path}


def clashes(
    own: Mapping[str, str], newcomers: Iterable[tuple[str, str]]
) -> Iterator[tuple[str, str, str]]:
    """Each new path that takes what is not free: the path, what it takes, and whose that is."""
    taken: dict[str, tuple[str, str]] = {}
    folders: dict[str, str] = {}
    for is_new, files in ((False, own.items()), (True, newcomers)):
        for name, path in files:
            above = [f"the name {folder}" for folder in PurePosixPath(name).parents[:-1]]
            source, claims = path.removesuffix(name), _claims(name)
            rivals = [
                (c, taken[c][1]) for c in claims + above if taken.get(c, (source,))[0] != source
            ]
            rivals += [(claim, folders[claim]) for claim in claims if claim in folders]
            if is_new and rivals:
                yield path, *rivals[0]
                continue
            taken |= dict.fromkeys(claims, (source, path))
            folders |= dict.fromkeys(above, path)


def _claims(name: str) -> list[str]:
    """Salt knows `a.sls` and `a/init.sls` by one name, and `a.py`, `a.so` and `a/` as well."""
    top, _, rest = name.partition("/")
    claims = [f"the name {name}"]
    if is_loader_folder(top):
        return [f"the module {top}/{re.split('[./]', rest)[0]}", *claims]
    if name.endswith(".sls"):
        return [f"the SLS {name[:-4].removesuffix('/init').replace('/', '.')}", *claims]
    return claims


def problems(tree: Path, paths: Collection[str]) -> Iterator[str]:
    """What speaks against the formulas of a checkout that has these paths."""
    files = served(paths)
    own = own_files(paths) if files else {}
    serving = {path.split("/")[1] for _, path in files}
    for folder in (tree / FOLDER, *sorted(tree.glob(f"{FOLDER}/[!.]*"))):
        where = folder.relative_to(tree)
        if folder.is_symlink():
            yield f"{where}: a formula is a folder or a submodule, and not a link"
            return
        if where.parent.name and f"{where}/init.sls" in paths:
            yield f"{where}: it is one folder of states, and not a formula; move it into states/"
        elif where.parent.name and folder.is_dir() and folder.name not in serving:
            yield f"{where}: the formula has no folder of states and no modules"
    for path, claim, other in clashes(own, files):
        yield f"{path}: {claim} is taken by {other}; rename or remove one of them"
    for name, path in files:
        if is_loader_folder(folder_name := name.partition("/")[0]):
            if folder_name in paths:
                yield f"{path}: the site's own {folder_name} is not a folder"
            for module in _posed_as(tree / path, name):
                if module == "saltern" or f"{folder_name}/{module}.py" in own:
                    yield f"{path}: it would load as {module!r}, which is a module of this site"


def _posed_as(file: Path, name: str) -> list[str]:
    is_source = file.suffix == ".py" and file.is_file()
    declared = _VIRTUAL_NAME.findall(file.read_bytes()) if is_source else []
    stem = re.split("[./]", name)[1]
    # A file that is called `saltern` would hide the library, whatever folder it is in.
    return [each.decode() for each in declared] + ([stem] if stem == "saltern" else [])


def join(tree: Path, places: Mapping[str, str]) -> None:
    """Give each of these paths of a new checkout its second place. No link stays behind."""
    for path, place in places.items():
        (tree / place).parent.mkdir(parents=True, exist_ok=True)
        os.link(tree / path, tree / place, follow_symlinks=False)
    for path in on_disk(tree):
        if (tree / path).is_symlink():
            (tree / path).unlink()


def on_disk(tree: Path, folder: str = FOLDER) -> Iterator[str]:
    """The files and links below a folder of a checkout or a clone."""
    for top, folders, files in os.walk(tree / folder):
        links = [name for name in folders if os.path.islink(f"{top}/{name}")]
        folders[:] = [name for name in folders if name not in (".git", "__pycache__")]
        yield from (os.path.relpath(f"{top}/{name}", tree) for name in sorted(files + links))
