"""Pin community formulas in formulas/, as git submodules. Changes are staged for you to commit."""

import argparse
import contextlib
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from saltern.common import git
from saltern.deploy.formulas import layout, submodules
from saltern.deploy.formulas.layout import FOLDER
from saltern.errors import SalternError, suggestion
from saltern.review import in_clone

_NAME = re.compile(r"\w[\w.-]*")
_NEXT = "See what that changes with `saltern diff HEAD`, then commit and push."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")
    add = actions.add_parser("add", help="pin a new formula")
    add.add_argument("url", help="its git repository")
    add.add_argument("--name", help="its folder (default: the repository's, without -formula)")
    update = actions.add_parser("update", help="pin other commits")
    update.add_argument("names", nargs="*", metavar="NAME", help="default: every submodule")
    for each in add, update:
        each.add_argument("--ref", help="a branch, tag or commit (default: its default branch)")
    listing = actions.add_parser("list", help="show each formula's version, and what it serves")
    remove = actions.add_parser("remove", help="take a formula out")
    remove.add_argument("name")
    for each, action in (add, _add), (update, _update), (listing, _list), (remove, _remove):
        each.set_defaults(action=action)


def run(args: argparse.Namespace) -> int:
    args.action(in_clone.site(), args)
    return 0


def _add(site: Path, args: argparse.Namespace) -> None:
    url = args.url
    if not url.startswith("../") and Path(url).exists():
        url = str(Path(url).resolve())
    if re.match(r"\w+://[^/]*:[^/]*@", url):
        raise SalternError("the URL holds a password, which would be committed; leave it out")
    submodules.remote_for(url, submodules.origin_of(site))
    name = args.name or re.sub(r"(-formula)?(\.git)?$", "", re.split("[/:]", url.rstrip("/"))[-1])
    if not _NAME.fullmatch(name):
        raise SalternError(f"{name!r} cannot be a formula's name; choose one with --name")
    if (site / (path := f"{FOLDER}/{name}")).exists():
        raise SalternError(f"{path} exists. Use `saltern formula update`, or another --name")
    # What `remove` leaves for older commits may be a clone of another URL.
    _forget(site, path)
    try:
        _git(site, "submodule", "add", "--", url, path)
        _pin(site, path, args.ref)
    except BaseException:
        with contextlib.suppress(git.GitError):
            _take_out(site, path, "--force")
        _forget(site, path)
        raise
    print(f"Added {_described(site, name)}\n{_NEXT}")


def _update(site: Path, args: argparse.Namespace) -> None:
    names = [_known(site, name) for name in args.names]
    pinned = [name for name in _names(site) if f"{FOLDER}/{name}" in _urls(site)]
    if copies := [name for name in names if name not in pinned]:
        raise SalternError(
            f"{FOLDER}/{copies[0]} is no submodule. Replace its files, or use `git subtree pull`"
        )
    if args.ref and len(names or pinned) != 1:
        raise SalternError("--ref is for one formula: give its name")
    for name in names or pinned:
        if not (site / (path := f"{FOLDER}/{name}") / ".git").exists():
            _git(site, "submodule", "update", "--init", "--", path)
        old, old_version = _git(site / path, "rev-parse", "HEAD"), _version(site, name)
        _git(site, "submodule", "sync", "--", path)
        _git(site / path, "fetch", "--tags", "--force", "origin")
        _git(site / path, "remote", "set-head", "origin", "--auto")
        try:
            _pin(site, path, args.ref)
        except BaseException:
            _git(site / path, "checkout", "--quiet", "--detach", old)
            raise
        if old == _git(site / path, "rev-parse", "HEAD"):
            print(f"{name} stays at {old_version}.")
        else:
            print(f"Updated from {old_version} to {_described(site, name)}\n{_NEXT}")


def _list(site: Path, _: argparse.Namespace) -> None:
    lines = [_described(site, name) for name in _names(site)]
    print("\n".join(lines) or "There are no formulas. Add one with `saltern formula add URL`.")


def _remove(site: Path, args: argparse.Namespace) -> None:
    path = f"{FOLDER}/{_known(site, args.name)}"
    is_submodule = (site / path / ".git").exists()
    if is_submodule and _git(site / path, "status", "--porcelain"):
        raise SalternError(f"{path} has changes that are not committed")
    _take_out(site, path, *(["--force"] if is_submodule else []))
    print(f"Removed {path}.\n{_NEXT}")


def _pin(site: Path, path: str, ref: str | None) -> None:
    """Check the ref out, and stage it unless the deploy would refuse it."""
    clone = git.Repository(site / path / ".git")
    if not (commit := clone.resolve(f"origin/{ref or 'HEAD'}") or (ref and clone.resolve(ref))):
        refs = [name.split("/")[-1] for name in clone.refs("refs/")]
        raise SalternError(f"{path} has no branch, tag or commit {ref!r}.{suggestion(ref, refs)}")
    _git(site / path, "checkout", "--quiet", "--detach", commit)
    folders = ["states", FOLDER, *(folder.name for folder in site.glob("_*"))]
    paths = {each for folder in folders for each in layout.on_disk(site, folder)}
    for problem in layout.problems(site, paths):
        if f"{path}/" in problem or problem.startswith(f"{path}:"):
            raise SalternError(problem)
    _git(site, "add", "--", path)


def _take_out(site: Path, path: str, *flags: str) -> None:
    _git(site, "rm", "-r", "--quiet", *flags, "--", path)
    with contextlib.suppress(git.GitError):
        _git(site, "config", "--remove-section", f"submodule.{path}")
    if (file := site / ".gitmodules").exists() and not file.stat().st_size:
        _git(site, "rm", "--quiet", "--force", file.name)


def _forget(site: Path, path: str) -> None:
    for folder in path, _git(site, "rev-parse", "--git-path", f"modules/{path}"):
        shutil.rmtree(site / folder, ignore_errors=True)


def _described(site: Path, name: str) -> str:
    path = f"{FOLDER}/{name}"
    url = _urls(site).get(path)
    files = [each for each, _ in layout.served(layout.on_disk(site, path))]
    serves = ", ".join(dict.fromkeys(_entries(files))) or "nothing"
    if url and not (site / path / ".git").exists():
        serves = "(not checked out here: run `git submodule update --init`)"
    origin = f"{_version(site, name)} of {git.Remote(url)}" if url else "(a copy)"
    return f"{name} {origin}\n  serves {serves}"


def _entries(names: list[str]) -> Iterator[str]:
    """Folders of states, but each module, since that is code which minions and the master load."""
    for top, *rest in (name.split("/") for name in names):
        yield f"{top}/{rest[0]}" if layout.is_loader_folder(top) else top


def _version(site: Path, name: str) -> str:
    if (folder := site / FOLDER / name).joinpath(".git").exists():
        return _git(folder, "describe", "--tags", "--always")
    return _git(site, "rev-parse", "--short", f":{FOLDER}/{name}")


def _names(site: Path) -> list[str]:
    return sorted(folder.name for folder in site.glob(f"{FOLDER}/[!.]*") if folder.is_dir())


def _known(site: Path, name: str) -> str:
    if (name := name.removeprefix(f"{FOLDER}/").rstrip("/")) not in _names(site):
        raise SalternError(f"there is no formula {name!r}.{suggestion(name, _names(site))}")
    return name


def _urls(site: Path) -> dict[str, str]:
    return submodules.urls("config", "--file", site / ".gitmodules")


def _git(folder: Path, *args: str) -> str:
    # Git wants a local path allowed in so many words. `add` has judged the URL as the master will.
    return git.run("-C", folder, "-c", "protocol.file.allow=always", *args).strip()
