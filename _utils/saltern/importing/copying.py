"""The old master's files, laid out in a scratch folder as the site will have them."""

import contextlib
import fnmatch
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from saltern.common import git
from saltern.deploy.checks.validate import MAX_FILES
from saltern.deploy.formulas import layout
from saltern.errors import SalternError
from saltern.importing.estate import Estate, Folder, is_served
from saltern.importing.report import Findings

_LITTER = re.compile(r"\.(git|hg|svn)|__pycache__|.*\.pyc")
# At the top of a root, these would steer the site's own git.
_FOR_GIT = re.compile(r"\.git[^/]*(/.*)?")

_SHADOWED = "Left out, because an earlier root has a file of the same name, which Salt serves:"
_UNUSABLE = "Left out, because git or the deploy cannot hold it:"
_FOLLOWED = "Copied from outside the roots, in place of a link. Check that it is no secret:"
_IGNORED = (
    "The old repository keeps these out of git. If they are secret, encrypt or --exclude them:"
)
_EXPOSED = "A link gives pillar to every minion. Copy what the states need, and --exclude the link:"


class Copier:
    """`paths` are the site's files. `exclude` has globs of places, such as `states/salt`."""

    def __init__(self, estate: Estate, site: Path, paths: set[str], exclude: Sequence[str]) -> None:
        self.estate, self.site, self._paths = estate, site, paths
        self._exclude = [pattern.strip("/") for pattern in exclude]
        self._used: set[str] = set()
        self.notes, self.clashes = Findings(), Findings()

    def copy(self, stage: Path) -> dict[str, Path]:
        """Return the source of each file."""
        sources: dict[str, Path] = {}
        taken: set[str] = set()
        for folder in self.estate.folders:
            places = {self._place(folder, name): file for name, file in self._walk(folder)}
            as_served = {p: layout.place_of(name, self._paths) for name, p in layout.served(places)}
            ignored = _ignored(folder.path)
            for place, file in places.items():
                if as_served.get(place, place) in taken:
                    if not layout.is_loader_folder(folder.place):
                        self.notes.add(_SHADOWED, str(file))
                    continue
                taken |= {place, as_served.get(place, place)}
                sources[place] = file
                (stage / place).parent.mkdir(parents=True, exist_ok=True)
                if self._stays_link(folder, file):
                    (stage / place).symlink_to(file.readlink())
                else:
                    shutil.copyfile(file, stage / place)
                    (stage / place).chmod(0o755 if file.stat().st_mode & 0o100 else 0o644)
                if file in ignored:
                    self.notes.add(_IGNORED, place)
        for pattern in set(self._exclude) - self._used:
            raise SalternError(
                f"--exclude {pattern} matches nothing; name a place such as states/x"
            )
        return sources

    def _place(self, folder: Folder, name: str) -> str:
        if folder.place == "states":
            return layout.place_of(name, self._paths)
        if layout.is_loader_folder(folder.place):
            return layout.place_of(f"{folder.place}/{name}", self._paths)
        return f"{folder.place}/{name}"

    def _walk(self, folder: Folder) -> Iterator[tuple[str, Path]]:
        # The module folders of a master are often within its file root, and belong to both.
        others = {
            each.path
            for each in self.estate.folders
            if each.place != folder.place and not layout.is_loader_folder(each.place)
        }
        others |= {self.site, *self.estate.private}
        pending, count = [folder.path], 0
        while pending:
            for file in sorted(pending.pop().iterdir()):
                if (count := count + 1) > MAX_FILES:
                    raise SalternError(f"{folder.path} has more than {MAX_FILES} files")
                name = file.relative_to(folder.path).as_posix()
                is_left = file in others or _LITTER.fullmatch(file.name) or _FOR_GIT.fullmatch(name)
                if is_left or self._is_excluded(self._place(folder, name)):
                    continue
                if self._stays_link(folder, file):
                    yield name, file
                elif file.is_symlink() and not self._may_follow(folder, file):
                    continue
                elif file.is_dir():
                    pending.append(file)
                elif file.is_file():
                    yield name, file
                else:
                    self.notes.add(_UNUSABLE, f"{file}, which is no regular file")

    def _is_excluded(self, place: str) -> bool:
        places = [place, *map(str, PurePosixPath(place).parents[:-1])]
        found = {pattern for pattern in self._exclude if fnmatch.filter(places, pattern)}
        self._used |= found
        return bool(found)

    def _stays_link(self, folder: Folder, file: Path) -> bool:
        """Whether it is a link that will lead to the same file in the site."""
        if not file.is_symlink() or (text := file.readlink()).is_absolute():
            return False
        target = Path(os.path.realpath(file))
        if not target.is_relative_to(folder.path) or file.parent.is_relative_to(target):
            return False
        if any(target.is_relative_to(e.path) for e in self._nested(folder)):
            return False
        here, there = (self._place(folder, str(p.relative_to(folder.path))) for p in (file, target))
        return os.path.normpath(Path(here).parent / text) == there

    def _nested(self, folder: Folder) -> Iterator[Folder]:
        return (each for each in self.estate.folders if folder.path in each.path.parents)

    def _may_follow(self, folder: Folder, link: Path) -> bool:
        target = Path(os.path.realpath(link))
        owners = [each for each in self.estate.folders if target.is_relative_to(each.path)]
        owner = max(owners, key=lambda each: len(each.path.parts), default=None)
        if not os.path.exists(link) or any(
            p.resolve().is_relative_to(target) for p in link.parents
        ):
            self.notes.add(_UNUSABLE, f"{link}, a link that leads nowhere or back to itself")
        elif any(map(target.is_relative_to, self.estate.private)):
            self.notes.add(_UNUSABLE, f"{link}, a link to the master's keys or config")
        elif owner and is_served(folder.place) and not is_served(owner.place):
            self.clashes.add(_EXPOSED, self._place(folder, str(link.relative_to(folder.path))))
        else:
            if not owner:
                self.notes.add(_FOLLOWED, f"{link} -> {target}")
            return True
        return False


def _ignored(folder: Path) -> set[Path]:
    with contextlib.suppress(git.GitError):
        names = git.run(
            "-C", folder, "ls-files", "-z", "--others", "--ignored", "--exclude-standard"
        )
        return {folder / name for name in names.split("\0")}
    return set()
