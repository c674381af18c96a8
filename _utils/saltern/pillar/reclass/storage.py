"""Which file holds which node or class. A folder is read again only when it has changed."""

import itertools
import os
import re
from collections.abc import Callable, Iterator

from saltern.pillar.errors import PillarError
from saltern.pillar.reclass import definition
from saltern.pillar.reclass.definition import Definition
from saltern.pillar.reclass.settings import Settings
from saltern.pillar.sources import files, limits
from saltern.pillar.sources.cache import MEGABYTE, Cache

Namer = Callable[[tuple[str, ...], str], str]

# Folders that one compile examines when it finds every name that it asks for.
FOLDERS_PER_COMPILE = 512

_ENDINGS = (".yml", ".yaml")
# With the endings that an editor or a habit from Salt gives such a file by mistake.
_FILE = re.compile(r"(.*?)(\.(?:ya?ml(?:\.txt)?|sls|json))", re.IGNORECASE | re.DOTALL)


class NotFoundError(PillarError):
    """A folder or a file of the inventory does not exist."""


class UnknownNodeError(NotFoundError):
    """No node file has the name."""


def node_name(folders: tuple[str, ...], stem: str) -> str:
    return stem


def composed_node_name(folders: tuple[str, ...], stem: str) -> str:
    return stem if not folders or folders[0].startswith("_") else ".".join((*folders, stem))


def class_name(folders: tuple[str, ...], stem: str) -> str:
    return ".".join(folders if folders and stem == "init" else (*folders, stem))


class _Scan:
    """The names below a root in the order of the disk, and the stamps that vouch for them."""

    def __init__(self, root: str, namer: Namer) -> None:
        self.paths: dict[str, str] = {}
        self.stamps: list[tuple[str, files.Stamp | None]] = []
        self._turn = itertools.count()
        self.misnamed: dict[str, str] = {}
        for folders, stem, ending in self._walk(root, (), ()):
            name, path = namer(folders, stem), "/".join((*folders, stem + ending))
            if ending not in _ENDINGS:
                self.misnamed[name] = path
            elif self.paths.setdefault(name, path) != path:
                first, second = sorted((self.paths[name], path))
                raise PillarError(f"{name!r} is also defined in {root}/{first}", f"{root}/{second}")
        self.settled = all(stamp for _, stamp in self.stamps)

    def holds(self, *, wholly: bool) -> bool:
        stamps = self.stamps
        if not wholly:
            rounds = (len(stamps) - 1) // FOLDERS_PER_COMPILE + 1
            stamps = stamps[next(self._turn) % rounds :: rounds]
        return all(files.settled_stamp(folder) == stamp for folder, stamp in stamps)

    def _walk(
        self, folder: str, names: tuple[str, ...], above: tuple[tuple[int, int], ...]
    ) -> Iterator[tuple[tuple[str, ...], str, str]]:
        self.stamps.append((folder, files.settled_stamp(folder)))
        try:
            found = os.stat(folder)
            with os.scandir(folder) as listing:
                entries = [(entry.name, entry.is_dir()) for entry in listing]
        except OSError as error:
            raise PillarError(f"cannot be read: {error.strerror}", folder) from None
        identity = found.st_dev, found.st_ino
        if identity in above:
            raise PillarError("is a link to a folder that holds it", folder)
        if len(above) > limits.NESTING or len(self.stamps) > 10 * limits.FILES:
            raise PillarError("the inventory's folders are too many or nested too deeply", folder)
        for name, is_folder in entries:
            # `.#name.yml` is an editor's lock, and `._name.yml` is what macOS leaves in archives.
            if not is_folder and name[:2] not in (".#", "._") and (file := _FILE.fullmatch(name)):
                yield names, file[1], file[2]
        for name, is_folder in entries:
            if is_folder and not name.startswith(".") and name not in ("CVS", "SCCS"):
                yield from self._walk(f"{folder}/{name}", (*names, name), (*above, identity))


_scans: Cache[_Scan] = Cache(12)


class Index:
    """The nodes or the classes below one folder, as one compile sees them.

    A tree with very many folders is examined in turns, so that a node's cost does not grow with
    it. That only delays the report of a duplicate: an absent name or file has all of it examined.
    """

    def __init__(self, root: str, namer: Namer) -> None:
        self.root, self._namer = root, namer
        scan = _scans.get((root, namer))
        self._scan = scan if scan and scan.holds(wholly=False) else self._read()
        self._certain = self._scan is not scan or len(self._scan.stamps) <= FOLDERS_PER_COMPILE

    def find(self, name: str) -> str | None:
        """The path of the name's file, relative to the root."""
        path = self._scan.paths.get(name)
        if self._certain or (path and files.is_file(f"{self.root}/{path}")):
            return path
        return self.paths().get(name)

    def file(self, name: str) -> str | None:
        """Like `find`, but a file that was surely meant and has the wrong ending is an error."""
        path = self.find(name)
        if path is None and (misnamed := self._scan.misnamed.get(name)):
            raise PillarError("the name must end in .yml or .yaml", f"{self.root}/{misnamed}")
        return path

    def paths(self) -> dict[str, str]:
        if not self._certain and not self._scan.holds(wholly=True):
            self._scan = self._read()
        self._certain = True
        return self._scan.paths

    def _read(self) -> _Scan:
        if not files.is_folder(self.root):
            raise NotFoundError(f"the reclass inventory has no folder {self.root}")
        scan = _Scan(self.root, self._namer)
        if scan.settled:
            # However large, the latest scans are kept: without one, every compile walks the tree.
            _scans.put((self.root, self._namer), scan, min(250 * len(scan.paths), 3 * MEGABYTE))
        return scan


class Storage:
    """One look at an inventory: each class is read at most once. Make a new one to see edits."""

    def __init__(self, settings: Settings, nodes: str, classes: str) -> None:
        self.settings = settings
        namer = composed_node_name if settings.compose_node_name else node_name
        self.nodes, self.classes = Index(nodes, namer), Index(classes, class_name)
        self._classes: dict[str, Definition | None] = {}

    def node_names(self) -> list[str]:
        """Sorted, except that kapicorp's reclass lists nodes in the order of the disk."""
        names = self.nodes.paths()
        return list(names) if self.settings.kapicorp else sorted(names)

    def node(self, name: str) -> tuple[Definition, str]:
        """The node's file, and the text that class mappings are matched against."""
        settings, path = self.settings, self.nodes.file(name)
        if path is None and settings.ignore_node_notfound:
            # `$` in a pattern matches before a last line break, and a `/` would pass for a folder.
            if "\n" in name or ("/" in name and settings.class_mappings_match_path):
                raise PillarError("an id with a line break or a '/' cannot be mapped to classes")
            return Definition(), name
        if path is None:
            raise UnknownNodeError(
                f"node {name!r} has no file below {self.nodes.root}. Add one, or set "
                "ignore_node_notfound to give it the classes of class_mappings alone."
            )
        found = self._read(f"{self.nodes.root}/{path}")
        if not settings.class_mappings_match_path:
            return found, name
        top_level = "" if "/" in path or settings.compose_node_name else "./"
        return found, top_level + path.rpartition(".")[0]

    def find_class(self, name: str) -> Definition | None:
        if name not in self._classes:
            path = self.classes.file(name)
            self._classes[name] = self._read(f"{self.classes.root}/{path}") if path else None
        return self._classes[name]

    def _read(self, file: str) -> Definition:
        text = files.read(file)
        if text is None:
            raise NotFoundError("is not a file, or is a link to nothing", file)
        return definition.parse(text, file, self.settings.notation)
