"""The questions without a master: about a clone, a plain tree or a master's config."""

import os
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import salt.config
import salt.utils.dictupdate

from saltern import release
from saltern.common import git
from saltern.common.options import option
from saltern.deploy.formulas import submodules
from saltern.deploy.site import BASE, ENVS, Site
from saltern.errors import SalternError, suggestion
from saltern.pillar import Request, reclass
from saltern.pillar.lookup import traverse
from saltern.pillar.sources import files
from saltern.pillar.yaml import parsing
from saltern.review import on_master
from saltern.review.checking.deploy_checks import Proposal
from saltern.review.compile import workers
from saltern.review.compile.compiler import Compiler
from saltern.review.sources import fleet, merging, tree
from saltern.review.sources.fleet import Fleet
from saltern.review.sources.tree import SOURCES, Tree
from saltern.secrets import public_keys

DEFAULTS = Path("states", "salt", "defaults.yaml")
MINIONS = "minions.json"
WORK_TREE = "the work tree"
_ORIGINS_BASE = ("origin/HEAD", "origin/main", "origin/master")
# These describe the master's machine, and not this one.
_MACHINE = re.compile(r"(pki|root|sock)_dir|cachedir|extension_modules|id|saltern\.envs")


@dataclass(frozen=True)
class Flags:
    """What the command line says. `sources` are ext_pillar names with a path each, in order."""

    minions: Path | None = None
    config: Path | None = None
    sources: Sequence[tuple[str, Path]] = ()
    pillar_roots: Sequence[Path] = ()
    file_roots: Sequence[Path] = ()
    references: bool = False

    @property
    def paths(self) -> list[Path]:
        return [*(path for _, path in self.sources), *self.pillar_roots, *self.file_roots]


class Workspace:
    """Where the files, the options and the minions come from. `space` is for scratch files."""

    def __init__(self, flags: Flags, space: Path) -> None:
        self._flags, self._space = flags, space
        for path in [*flags.paths, *filter(None, [flags.config])]:
            if not path.exists():
                raise SalternError(f"{path} does not exist")
        if flags.config and flags.paths:
            raise SalternError("give either a master's config or the paths of a tree")
        self._is_site = not flags.config and not flags.paths
        start = Path(_real(flags.paths[0])) if flags.paths else Path.cwd()
        self.root = site() if self._is_site else _around(start, ".git") or Path.cwd()
        exported = flags.minions or self.root / MINIONS
        self._exported = fleet.of_file(exported) if flags.minions or exported.exists() else None
        self._opts = self._options()

    def fleet(self, *trees: Tree) -> Fleet:
        """The export, or the master's own minions, or else the few that the trees name."""
        if self._exported:
            return self._exported
        opts = trees[0].opts
        is_master = self._flags.config and os.access(opts["pki_dir"], os.R_OK)
        if is_master and (accepted := fleet.of_master(self._opts)).ids:
            return accepted
        nodes = {name for each in trees for name in _reclass_nodes(each)}
        return fleet.of_names(nodes or [option(opts, "master_minion", "salt")])

    def current(self, env: str = BASE) -> Tree:
        """The files as they are on disk."""
        if self._flags.config and Site.of(self._opts).deployed():
            return on_master.mount(self._opts, self._space, env)
        return self._mount(self.root, env)

    def merge(self, base: str, branch: str | None) -> tuple[Tree, Tree]:
        """Base before and after the merge of a branch, or else of the work tree."""
        if not _around(self.root, ".git"):
            raise SalternError(f"{self.root} is not in a git repository")
        repository, scratch = self._repositories()
        old, new = _commit(repository, base), _commit(repository, branch or "HEAD")
        result = scratch.merge(old, new if branch else scratch.snapshot(self.root, new))
        with ThreadPoolExecutor(1) as beside:
            before = beside.submit(scratch.checkout, old, "before")
            after = scratch.deployable(result, old) if self._is_site else scratch.checkout(result)
        trees = self._mount(before.result(), BASE), self._mount(after, BASE)
        if all(trees[0].opts[key] == self._opts[key] for key in SOURCES):
            raise SalternError(f"no path of the config lies in the repository {self.root}")
        return trees

    def proposal(self, env: str) -> Proposal:
        """The work tree's merge into base. A plain tree passes no deploy."""
        if self._flags.config:
            return on_master.proposal(self._opts, self._space, env)
        if not self._is_site:
            return Proposal()
        head = base = None
        if (self.root / ".git").exists():
            repository, scratch = self._repositories()
            head = repository.resolve("HEAD")
            base = _first(repository, [*_ORIGINS_BASE, "main", "master"])
        else:
            scratch = merging.ScratchRepository.empty(self._space)
        result = snapshot = scratch.snapshot(self.root, head)
        note = "git knows no base branch here"
        try:
            result = scratch.merge(base, result) if base else result
        except SalternError as error:
            is_conflict = isinstance(error, merging.ConflictError)
            base, note = None, "it conflicts with base" if is_conflict else str(error)
        try:
            after = scratch.deployable(result, None)
        except merging.ImpossibleError as error:
            return Proposal(error.problems)
        if not base:
            return Proposal(note=note)
        # On base itself, as in CI after a push, it is the newest commit that the gate judges.
        is_base = scratch.repository.files(base) == scratch.repository.files(result)
        if is_base and not (base := repository.resolve(f"{base}^")):
            return Proposal()
        before = scratch.checkout(base, "before")
        if not (before / DEFAULTS).exists():
            return Proposal(note="base is not a Saltern site")
        if (after / release.IMPORT_RECORD).exists() > (before / release.IMPORT_RECORD).exists():
            return Proposal(note="it imports an estate, which base knows nothing of")
        opts = self._site_options(before)
        trees = self._mount(before, BASE, opts), self._mount(after, BASE, opts)
        return Proposal(trees=trees, is_as_checked=result == snapshot)

    def _repositories(self) -> tuple[git.Repository, merging.ScratchRepository]:
        dirs = git.run("-C", self.root, "rev-parse", "--git-dir", "--git-common-dir").splitlines()
        git_dir, common = ((self.root / line).resolve() for line in dirs)
        formulas = submodules.of_clone(self.root, self._space)
        scratch = merging.ScratchRepository.borrowing(common, self._space, formulas)
        return git.Repository(git_dir), scratch

    def _mount(self, checkout: Path, env: str, opts: dict[str, Any] | None = None) -> Tree:
        opts = opts or (self._site_options(checkout) if self._is_site else self._opts)
        if not self._flags.config:
            opts = opts | {"saltern.public_keys": str(checkout / public_keys.FOLDER)}
        code = _code(checkout)
        mounted = tree.mount(opts, self._space, env, checkout, replaces=self.root, code=code)
        return replace(mounted, is_deployed=self._is_site)

    def _options(self) -> dict[str, Any]:
        flags = self._flags
        chosen = {"saltern.references": True} if flags.references else {}
        if flags.config:
            path = flags.config / "master" if flags.config.is_dir() else flags.config
            # Salt would end the process on a fault, or go on with its defaults.
            if not isinstance(parsing.load(files.read(str(path)) or "", str(path)), dict | None):
                raise SalternError(f"{path} is not a master's config")
            opts = tree.master_options(str(path.absolute()))
            cache = Path(opts["cachedir"])
            if os.geteuid() == 0 and cache.exists() and cache.stat().st_uid != 0:
                # Git pillars would leave files of root's there, which the master cannot update.
                raise SalternError(f"{cache} is another user's: run as that user, or use salt-run")
            return opts | chosen
        own: dict[str, Any] = {
            "id": "saltern",
            "root_dir": str(self._space / "root"),
            "enable_fqdns_grains": False,
            # With this, a short text stands in for each secret, and no private key is used.
            "saltern.public_keys": str(self.root / public_keys.FOLDER),
            "file_roots": {BASE: [*map(_real, flags.file_roots)]},
            "pillar_roots": {BASE: [*map(_real, flags.pillar_roots)]},
            "ext_pillar": [_source(name, path) for name, path in flags.sources],
            "master_tops": {},
        }
        for entry in own["ext_pillar"]:
            own["master_tops"] |= entry if "reclass" in entry else {}
        exported = self._exported.options if self._exported else {}
        return {**salt.config.apply_master_config({**exported, **own, **chosen})}

    def _site_options(self, checkout: Path) -> dict[str, Any]:
        """What `salt.master` would configure: the defaults, then the master's own pillar."""
        path = str(checkout / DEFAULTS)
        defaults = traverse(parsing.load(files.read(path) or "", path), "default:master")
        if not isinstance(defaults, dict):
            raise SalternError(f"{DEFAULTS} has no settings for a master")
        keys = {"saltern.public_keys": str(checkout / public_keys.FOLDER)}
        opts = self._configured(defaults) | keys
        first = tree.mount(opts, self._space, BASE, checkout, code=_code(checkout))
        master = str(option(opts, "master_minion", "salt"))
        compiler = Compiler(first, self._exported or fleet.of_names([master]))
        own = workers.apart(lambda: traverse(compiler.pillar(master).pillar, "salt:master"))
        given = own.items() if isinstance(own, dict) else ()
        changes = {key: value for key, value in given if value is not None}
        return self._configured(salt.utils.dictupdate.merge_recurse(defaults, changes))

    def _configured(self, master: dict[str, Any]) -> dict[str, Any]:
        config = master["config"] if isinstance(master.get("config"), dict) else {}
        opts = self._opts | {k: v for k, v in config.items() if not _MACHINE.fullmatch(str(k))}
        if master.get("identity_parents"):
            opts["saltern.identity_parents"] = master["identity_parents"]
        for kind, folder in (("file_roots", "states"), ("pillar_roots", "pillar")):
            more = config.get(kind) or {}
            opts[kind] = {
                env: [f"{ENVS}/{env}/{folder}", *more.get(env, [])] for env in (BASE, "__env__")
            }
        return opts


def _code(checkout: Path) -> list[Path]:
    return [release.TREE, *([checkout / "states"] if (checkout / DEFAULTS).exists() else [])]


def _reclass_nodes(mounted: Tree) -> Iterator[str]:
    request = Request("", {}, {**mounted.opts, "pillarenv": mounted.pillarenv}, {})
    for options in reclass.configured(mounted.opts):
        yield from reclass.open_inventory(request, options).storage.nodes.paths()


def _real(path: Path) -> str:
    """A file may be a link, and its own folder is then the one that it loads from."""
    return str(path.resolve() if path.is_dir() else path.parent.resolve() / path.name)


def _source(name: str, path: Path) -> dict[str, Any]:
    return {name: {"inventory_base_uri": _real(path)} if name == "reclass" else _real(path)}


def site() -> Path:
    if found := _around(Path.cwd(), DEFAULTS) or release.find_site():
        return found
    raise SalternError(
        "this is not a clone of a Saltern repository. "
        "Name a tree with --tower, --stack, --reclass or --pillar-root, or a master's --config"
    )


def _around(start: Path, name: Path | str) -> Path | None:
    """The nearest folder, from `start` upwards, that holds the name."""
    return next((folder for folder in (start, *start.parents) if (folder / name).exists()), None)


def _first(repository: git.Repository, names: list[str]) -> str | None:
    return next(filter(None, map(repository.resolve, names)), None)


def _commit(repository: git.Repository, ref: str) -> str:
    """A CI job often has a branch only as origin's. As on a master, `base` is the default one."""
    names = [ref, f"origin/{ref}"]
    if ref == BASE:
        names += ["origin/HEAD", "main", "origin/main", "master", "origin/master"]
    if commit := _first(repository, names):
        return commit
    raise SalternError(f"git knows no {ref!r}.{suggestion(ref, repository.branches())}")
