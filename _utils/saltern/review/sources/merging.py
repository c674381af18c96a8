"""The files as they would be after a merge. The repository itself is only read."""

import contextlib
import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from saltern.common import git
from saltern.deploy import checkouts
from saltern.deploy.formulas import submodules
from saltern.deploy.formulas.submodules import Submodules
from saltern.errors import SalternError
from saltern.review.problem import Problem

# The user's own git settings must neither run a hook here nor ask for a signature.
_SETTINGS = (
    *("core.hooksPath=/dev/null", "core.fsmonitor=false", "core.sparseCheckout=false"),
    *("merge.verifySignatures=false", "rerere.enabled=false", "commit.gpgSign=false"),
    *("user.name=Saltern", "user.email=saltern@localhost"),
)


class ImpossibleError(SalternError):
    """The merge has conflicts, or the deploy would refuse its result."""

    def __init__(self, problems: list[Problem]) -> None:
        super().__init__("; ".join(map(str, problems)))
        self.problems = problems


class ConflictError(ImpossibleError):
    """Git cannot make the merge."""


@dataclass(frozen=True)
class ScratchRepository:
    """A private repository that borrows the objects of the real one."""

    repository: git.Repository
    space: Path
    formulas: Submodules

    @classmethod
    def borrowing(cls, git_dir: Path, space: Path, formulas: Submodules) -> "ScratchRepository":
        own = space / "scratch.git"
        names = git.Repository(git_dir).git("rev-parse", "--show-object-format").strip()
        object_format = ["--object-format=sha256"] if names == "sha256" else []
        git.run("init", "--quiet", "--bare", "--template=", *object_format, own)
        (own / "objects" / "info").mkdir(exist_ok=True)
        (own / "objects" / "info" / "alternates").write_bytes(bytes(git_dir / "objects"))
        (own / "info").mkdir(exist_ok=True)
        for name in ("shallow", "info/exclude"):
            with contextlib.suppress(FileNotFoundError):
                shutil.copy(git_dir / name, own / name)
        return cls(git.Repository(own), space, formulas)

    @classmethod
    def empty(cls, space: Path) -> "ScratchRepository":
        git.run("init", "--quiet", "--bare", "--template=", own := space / "scratch.git")
        return cls(git.Repository(own), space, submodules.of_clone(space, space))

    def checkout(self, revision: str, name: str = "after") -> Path:
        pins = self.formulas.of(self.repository, revision, self.repository.files(revision))
        with self.repository.staged(revision, self.space / name) as tree:
            self.formulas.write(pins, tree)
        return self.space / name

    def deployable(self, revision: str, proven: str | None) -> Path:
        """Check it out as the deploy would, which has no need to read again what `proven` has."""
        try:
            files = self.repository.files(proven) if proven else {}
            after = self.space / "after"
            return checkouts.prepare(self.repository, self.formulas, revision, after, files)
        except submodules.UnavailableError as error:
            raise ImpossibleError([_placed(str(error))]) from None
        except checkouts.RefusedError as error:
            raise ImpossibleError([*map(_placed, error.problems)]) from None

    def snapshot(self, work_tree: Path, head: str | None) -> str:
        """A commit on top of `head` with what the work tree holds now, new files included."""
        index = {"GIT_INDEX_FILE": str(self.space / "snapshot.index")}
        self._git(work_tree, "read-tree", head or "--empty", env=index)
        self._git(work_tree, "add", "--all", env=index)
        tree = self._git(work_tree, "write-tree", env=index)
        parents = ["-p", head] if head else []
        return self._git(work_tree, "commit-tree", *parents, "-m", "Work tree", tree)

    def merge(self, base: str, branch: str) -> str:
        """The commit or tree that `git merge` would give. What base has gained since stays."""
        try:
            common = self.repository.git("merge-base", base, branch).strip()
        except git.GitError:
            raise SalternError(
                "the two have no history in common. In a shallow clone, run git fetch --unshallow"
            ) from None
        if common in (base, branch):
            return branch if common == base else base
        bench = self.space / "merge"
        bench.mkdir()
        self._git(bench, "checkout", "--quiet", "--detach", base)
        try:
            self._git(bench, "merge", "--quiet", "--no-ff", "--no-commit", branch)
        except git.GitError:
            unmerged = self._git(bench, "diff", "-z", "--name-only", "--diff-filter=U")
            if found := [Problem(p, 0, "the merge conflicts") for p in unmerged.split("\0") if p]:
                raise ConflictError(found) from None
            raise
        return self._git(bench, "write-tree")

    def _git(self, work_tree: Path, *args: str, env: dict[str, str] | None = None) -> str:
        settings = [part for setting in _SETTINGS for part in ("-c", setting)]
        place = ["-C", os.fspath(work_tree), "--work-tree", os.fspath(work_tree)]
        return self.repository.git(*place, *settings, *args, env=env).strip("\n")


def _placed(refusal: str) -> Problem:
    found = re.fullmatch(r"(.+?)(?::(\d+))?: (.*)", refusal, re.DOTALL)
    file, line, cause = found.groups() if found else ("", None, refusal)
    return Problem(file, int(line or 0), f"the deploy would refuse it: {cause}")
