"""The files of an inventory, by name."""

from saltern.pillar.reclass import entity, index
from saltern.pillar.reclass.entity import Entity
from saltern.pillar.reclass.errors import UnknownNodeError
from saltern.pillar.reclass.settings import Settings


class Storage:
    """One look at an inventory: each class is read at most once. Make a new one to see edits."""

    def __init__(self, settings: Settings, nodes: str, classes: str) -> None:
        self.settings = settings
        namer = index.composed_node_name if settings.compose_node_name else index.node_name
        self.nodes = index.Index(nodes, namer)
        self.classes = index.Index(classes, index.class_name)
        self._classes: dict[str, Entity | None] = {}

    def node_names(self) -> list[str]:
        """Sorted, except that kapicorp's reclass lists nodes in the order of the disk."""
        names = self.nodes.paths()
        return list(names) if self.settings.kapicorp else sorted(names)

    def node(self, name: str) -> tuple[Entity, str]:
        """The node's file, and the text that class mappings are matched against."""
        settings, path = self.settings, self.nodes.find(name)
        if path is None and settings.ignore_node_notfound:
            return Entity(), name
        if path is None:
            raise UnknownNodeError(
                f"node {name!r} has no file below {self.nodes.root}. Add one, or set "
                "ignore_node_notfound to give it the classes of class_mappings alone."
            )
        found = entity.load(f"{self.nodes.root}/{path}", settings.notation)
        if not settings.class_mappings_match_path:
            return found, name
        top_level = "" if "/" in path or settings.compose_node_name else "./"
        return found, top_level + path.rpartition(".")[0]

    def find_class(self, name: str) -> Entity | None:
        if name not in self._classes:
            path = self.classes.find(name)
            file = f"{self.classes.root}/{path}"
            self._classes[name] = entity.load(file, self.settings.notation) if path else None
        return self._classes[name]
