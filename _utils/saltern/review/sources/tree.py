"""A master's options, pointed at the files that are under review."""

import contextlib
import functools
import os
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import salt.config

from saltern.common import git
from saltern.common.environments import PLACEHOLDER
from saltern.deploy.code import in_place_of_copy
from saltern.deploy.formulas import layout, submodules
from saltern.deploy.site import BASE, ROOT_LINKS, Site
from saltern.errors import SalternError

SOURCES = ("file_roots", "pillar_roots", "ext_pillar", "master_tops")
# A template that asks the file server fills these, and the master must not serve a candidate's.
_FILE_CACHES = ("file_lists", "files", "roots")
_GITSTACK = re.compile(r"/\S*/gitstack/\w+/checkouts/([0-9a-f]{8})[0-9a-f]*/")
_SERVED = re.compile(r"(?<![\w./-])(?:states/|(?=_))([\w./+@-]*\w)")


@dataclass(frozen=True)
class Tree:
    """Reports leave the `folders` out of each path. `is_deployed` if commits pass the deploy."""

    opts: dict[str, Any]
    env: str = BASE
    folders: Sequence[str] = ()
    checkout: Path | None = None
    is_deployed: bool = False
    # The repository's path for each name that a formula serves.
    formulas: Mapping[str, str] = field(default_factory=dict)

    @property
    def pillarenv(self) -> str | None:
        """What the minions ask for."""
        return None if self.env == BASE else self.env

    @functools.cached_property
    def knows_every_state(self) -> bool:
        """Whether a state that is not in the roots is nowhere. It could be in gitfs."""
        backends = set(self.opts["fileserver_backend"]) - {"minion", "minionfs"}
        return backends == {"roots"} and any(self.roots("file_roots").values())

    @property
    def is_one_of_many(self) -> bool:
        """Whether the master serves environments that are not in `roots`."""
        return PLACEHOLDER in self.opts["file_roots"] or not self.knows_every_state

    def roots(self, kind: str) -> dict[str, list[str]]:
        """The `file_roots` or `pillar_roots` that a minion in this environment may use."""
        roots = dict(self.opts.get(kind) or {})
        if (dynamic := roots.pop(PLACEHOLDER, None)) and self.env not in roots:
            roots[self.env] = [root.replace(PLACEHOLDER, self.env) for root in dynamic]
        return roots

    def short(self, text: str) -> str:
        """A path, or a message with paths, as the repository spells it."""
        if "/gitstack/" in text:
            text = _GITSTACK.sub(r"gitstack@\1/", text)
        text = self._prefixes.sub("", text) if self.folders else text
        if self.formulas:
            text = _SERVED.sub(lambda path: self.formulas.get(path[1], path[0]), text)
        return text

    @functools.cached_property
    def _prefixes(self) -> re.Pattern[str]:
        folders = {path for folder in self.folders for path in (folder, os.path.realpath(folder))}
        choices = "|".join(map(re.escape, sorted(folders, key=len, reverse=True)))
        return re.compile(rf"(?<![\w./-])(?:{choices})/")


def top_file(opts: Mapping[str, Any]) -> str:
    """The name of the top file in the roots, for states and pillar alike."""
    return str(opts["state_top"]).removeprefix("salt://").lstrip("/")


def master_options(conf_file: str) -> dict[str, Any]:
    """The options as plain data, and as the master has them: salt-run changes some."""
    return _moved(salt.config.master_config(conf_file), {})


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    """A private folder. A disk error must not end in a traceback: its exit code is an answer."""
    try:
        with tempfile.TemporaryDirectory(prefix="saltern-review-") as folder:
            yield Path(folder).resolve()
    except OSError as error:
        raise SalternError(str(error)) from None


def mount(
    opts: Mapping[str, Any],
    space: Path,
    env: str = BASE,
    checkout: Path | None = None,
    *,
    replaces: Path | None = None,
    code: Sequence[Path] = (),
) -> Tree:
    """The tree in which the checkout is the environment, or else stands in the folder `replaces`.

    `code` holds loader folders such as `_pillar`; the last wins. `space` lasts as long as the tree.
    """
    own = Path(tempfile.mkdtemp(dir=space))
    changed = {**opts, "cachedir": _private_cache(Path(opts["cachedir"]), own / "cache")}
    folders: list[str] = []
    formulas: dict[str, Path] = {}
    if checkout:
        envs, link = Site.of(opts).envs, own / "envs" / env
        link.parent.mkdir(parents=True)
        link.symlink_to(checkout)
        moves: dict[str, str] = {}
        for name in (env, PLACEHOLDER):
            there, here = envs / name, own / "envs" / name
            moves |= {str(there / old): str(here / new) for old, new in ROOT_LINKS.items()}
            moves[str(there)] = str(here)
        if replaces:
            moves[str(replaces)] = str(checkout)
        changed |= {key: _moved(opts[key], moves) for key in SOURCES if key in opts}
        folders += [str(link), str(checkout)]
        formulas = _formulas(checkout, space)
        # The deploy has put them into the states of its own checkouts.
        if formulas and not (checkout / ".states").is_symlink():
            root = _linked(formulas, own / "joined" / "states")
            states = [str(top / "states") for top in (checkout, link, own / "envs" / PLACEHOLDER)]
            changed["file_roots"] = _after(states, str(root), changed["file_roots"])
            code = [root, *code] if code else code
            folders.append(str(root.parent))
    if code:
        linked = [_loader_folders(source, own) for source in code]
        changed |= in_place_of_copy(opts, Site.of(opts).code, linked)
    paths = {name: "/".join(f.parts[-name.count("/") - 3 :]) for name, f in formulas.items()}
    return Tree(changed, env, folders, checkout, bool(checkout) and not replaces, paths)


def _formulas(checkout: Path, space: Path) -> dict[str, Path]:
    """The file behind each name that a site's formulas serve."""
    if not (checkout / layout.FOLDER).is_dir() or not (checkout / "_utils" / "saltern").is_dir():
        return {}
    homes = dict.fromkeys(layout.on_disk(checkout), checkout)
    urls = submodules.urls("config", "--file", checkout / ".gitmodules")
    for folder in checkout.glob(f"{layout.FOLDER}/*"):
        path = f"{layout.FOLDER}/{folder.name}"
        # A clone that was made without --recurse-submodules has an empty folder.
        if path in urls and (checkout / ".git").exists() and not any(folder.iterdir()):
            commit = git.run("-C", checkout, "rev-parse", f":{path}").strip()
            pinned = submodules.of_clone(checkout, space).provide(path, urls[path], commit)
            pinned.repository.checkout(commit, space / commit / path)
            homes |= dict.fromkeys(layout.on_disk(space / commit, path), space / commit)
    return {name: homes[path] / path for name, path in reversed(layout.served(homes))}


def _linked(files: Mapping[str, Path], root: Path) -> Path:
    """In this order a folder comes before a link of its name, so nothing is written behind one."""
    for name in sorted(files, reverse=True):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        with contextlib.suppress(FileExistsError):
            (root / name).symlink_to(files[name])
    return root


def _after(states: list[str], more: str, roots: Mapping[str, list[str]]) -> dict[str, list[str]]:
    """The file roots, with one more after the checkout's own."""
    return {
        env: [each for root in folders for each in ([root, more] if root in states else [root])]
        for env, folders in roots.items()
    }


def _moved(config: Any, moves: Mapping[str, str]) -> Any:
    if isinstance(config, Mapping):
        return {key: _moved(item, moves) for key, item in config.items()}
    if isinstance(config, list):
        return [_moved(item, moves) for item in config]
    for old, new in moves.items() if isinstance(config, str) else ():
        if config == old or config.startswith(f"{old}/"):
            return new + config.removeprefix(old)
    return config


def _private_cache(real: Path, private: Path) -> str:
    """The mine and git's checkouts stay within reach, through links."""
    private.mkdir()
    with contextlib.suppress(OSError):
        for entry in real.iterdir():
            if entry.name not in _FILE_CACHES:
                (private / entry.name).symlink_to(entry)
    return str(private)


def _loader_folders(source: Path, own: Path) -> Path:
    """Links to the `_*` folders alone: beside `_pillar`, Salt would take `pillar` for modules."""
    links = Path(tempfile.mkdtemp(dir=own, prefix="code"))
    for folder in source.glob("_*"):
        (links / folder.name).symlink_to(folder)
    return links
