"""This release's own files: in a clone, or packed into a wheel.

A wheel holds the library as the package `saltern`, and the rest of the repository in its folder
`tree`. It cannot hold links, so they are made again when a site is written out.
"""

import os
import shutil
import tempfile
from pathlib import Path

from saltern.common import git
from saltern.errors import SalternError

LIBRARY = Path(__file__).resolve().parent
PACKED = (LIBRARY / "tree").is_dir()
TREE = LIBRARY / "tree" if PACKED else LIBRARY.parents[1]

# With the loader folders, this is what a site has. pyproject.toml packs the same.
SITE = (".gitignore", "README.md", "bin", "config", "docs", "pillar", "states")
CI_FILES = {
    "config/ci/github.yml": ".github/workflows/saltern.yml",
    "config/ci/gitlab.yml": ".gitlab-ci.yml",
}
# What `saltern import` last wrote, by which it tells its own files from the owner's edits.
IMPORT_RECORD = ".saltern-import.json"
# The last line of each commit that holds a release and nothing of the site's own.
MARK = "Saltern-Release: 1"


def loader_dirs() -> dict[str, list[str]]:
    """The `salt.loader` entry point: the folder for each kind of module."""
    return {folder.name[1:]: [str(folder)] for folder in _loader_folders()}


def find_site() -> Path | None:
    """The clone that this library is in or, for a wheel, the site around the current folder."""
    if not PACKED:
        return TREE
    for folder in Path.cwd(), *Path.cwd().parents:
        if (folder / ".git").exists() and (folder / "_utils" / "saltern").is_dir():
            return folder
    return None


def create_site(folder: Path) -> Path:
    """Make a git repository whose first commit is this release, whole or not at all."""
    folder = folder.resolve()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise SalternError(f"{folder} exists, and is not an empty folder")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        git.run("init", "--quiet", folder)
        git.run("-C", folder, "symbolic-ref", "HEAD", "refs/heads/main")
        git.run("-C", folder, "reset", "--quiet", "--hard", _commit_release(folder, parent=None))
    except BaseException:
        for entry in folder.glob("*"):
            _remove(entry)
        raise
    return folder


def upgrade_site(folder: Path) -> bool:
    """Merge this release into a site that `create_site` made. Return whether it was new."""
    folder = folder.resolve()
    if not (folder / ".git").exists():
        raise SalternError(f"{folder} is not a git repository")
    if folder == TREE:
        raise SalternError("this is the site's own bin/saltern; run the later release's instead")
    last = git.run("-C", folder, "log", "-1", "--topo-order", "--format=%H", f"--grep=^{MARK}$")
    if not last:
        raise SalternError(f"`saltern init` did not start {folder}; upgrade a clone with git pull")
    if git.run("-C", folder, "status", "--porcelain", "--untracked-files=no"):
        raise SalternError(f"{folder} has changes that are not committed")
    commit = _commit_release(folder, parent=last.strip())
    if not git.run("-C", folder, "diff", "--name-only", last.strip(), commit):
        return False
    try:
        merge = ["merge", "--no-edit", "-m", "Merge a later release of Saltern", commit]
        git.run("-C", folder, *_identity(folder), *merge)
    except git.GitError:
        if conflicts := git.run("-C", folder, "diff", "--name-only", "--diff-filter=U"):
            raise SalternError(
                f"both the site and the release changed {', '.join(conflicts.splitlines())}. "
                "Settle that and commit, or go back with `git merge --abort`"
            ) from None
        raise
    return True


def _commit_release(site: Path, parent: str | None) -> str:
    """Store the release as a commit, leaving the site's files, index and branches alone."""
    with tempfile.TemporaryDirectory() as scratch:
        files, index = Path(scratch, "files"), {"GIT_INDEX_FILE": f"{scratch}/index"}
        _write_out(files)
        in_files = ["-C", str(files), "--git-dir", str(site / ".git"), "--work-tree", "."]
        git.run(*in_files, "add", "--all", "--force", env=index)
        tree = git.run(*in_files, "write-tree", env=index).strip()
    parents = ["-p", parent] if parent else []
    message = f"{'Upgrade' if parent else 'Start from'} Saltern\n\n{MARK}"
    return git.run(
        "-C", site, *_identity(site), "commit-tree", *parents, "-m", message, tree
    ).strip()


def _identity(site: Path) -> list[str]:
    """Flags that name an author, if git knows of none."""
    try:
        git.run("-C", site, "var", "GIT_COMMITTER_IDENT")
        git.run("-C", site, "var", "GIT_AUTHOR_IDENT")
    except git.GitError:
        return ["-c", "user.name=Saltern", "-c", "user.email=saltern@localhost"]
    return []


def _write_out(root: Path) -> None:
    library = root / "_utils" / "saltern"
    unwanted = shutil.ignore_patterns("__pycache__", "tree")
    shutil.copytree(LIBRARY, library, ignore=unwanted)
    for source in [*(TREE / name for name in SITE), *_loader_folders()]:
        if source.is_dir():
            unwanted = shutil.ignore_patterns("__pycache__")
            shutil.copytree(source, root / source.name, symlinks=True, ignore=unwanted)
        else:
            shutil.copy(source, root)
    for template, place in CI_FILES.items():
        (root / place).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(root / template, root / place)
    (root / "bin" / "test").unlink(missing_ok=True)
    for folder in root.glob("_*"):
        _link(root / "states" / folder.name, folder)
    # A wheel holds a copy in the place of each link.
    linked = [root / "_renderers/jinja.py", root / "_executors/direct_call.py"]
    originals = {file.read_bytes(): file for file in [*library.rglob("*.py"), *linked]}
    for file in root.glob("_*/*.py"):
        if (original := originals.get(file.read_bytes(), file)) != file:
            _link(file, original)


def _loader_folders() -> list[Path]:
    return [path for path in TREE.glob("_[a-z]*") if path.is_dir() and path.name != "_utils"]


def _link(link: Path, target: Path) -> None:
    _remove(link)
    link.symlink_to(os.path.relpath(target, link.parent))


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
