"""The tree of datacenters, clusters, hosts and VMs, read in one query."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from saltern.errors import SalternError, suggestion
from saltern.vsphere import kinds
from saltern.vsphere.client.session import PAGE, Properties, Session
from saltern.vsphere.client.wire import Fault, Ref
from saltern.vsphere.jobs.changes import NeedsEarlierState
from saltern.vsphere.kinds import CLUSTER, DATACENTER, FOLDER, HOST, NOUNS, POOL, VM

# The name that is wanted at each level, by type.
Filters = Mapping[str, str]

_STEPS = {
    "folder": ("Folder", "childEntity"),
    "hosts": (DATACENTER, "hostFolder"),
    "members": ("ComputeResource", "host"),
    "vms": (DATACENTER, "vmFolder"),
    "app_vms": ("VirtualApp", "vm"),
    "apps": ("VirtualApp", "resourcePool"),
    "datastores": (DATACENTER, "datastoreFolder"),
    "networks": (DATACENTER, "networkFolder"),
    "root_pool": ("ComputeResource", "resourcePool"),
    "pools": (POOL, "resourcePool"),
}
# The steps that lead to each kind.
_WAYS = {
    HOST: ("hosts", "members"),
    VM: ("vms", "app_vms", "apps"),
    POOL: ("root_pool", "pools"),
    FOLDER: ("vms", "datastores", "networks"),
    **dict.fromkeys((kinds.DATASTORE, kinds.DATASTORE_CLUSTER), ("datastores",)),
    **dict.fromkeys((kinds.NETWORK, kinds.SWITCH), ("networks",)),
}


def unescape(name: str) -> str:
    """vSphere escapes these three characters in a name."""
    return re.sub("%(2f|5c|25)", lambda match: chr(int(match[1], 16)), name, flags=re.I)


def escape(name: str) -> str:
    return re.sub(r"[%/\\]", lambda match: f"%{ord(match[0]):x}", name)


def kind_of(ref: Ref) -> str:
    return kinds.SUBTYPES.get(ref.type, ref.type)


def walk(
    session: Session,
    paths: Mapping[str, Sequence[str]],
    reach: Iterable[str],
    page_size: int = PAGE,
) -> Properties:
    """Read the objects of these types on the way to the kinds in `reach`.

    Unlike a view, a traversal leaves nothing to destroy.
    """
    needed = {"folder", *(name for kind in reach for name in _WAYS.get(kind, ()))}
    names = [name for name in _STEPS if name in needed]
    steps = []
    for name in names:
        kind, path = _STEPS[name]
        onward = [] if name in ("members", "app_vms") else [{"name": other} for other in names]
        step = {"name": name, "type": kind, "path": path, "skip": False, "selectSet": onward}
        steps.append({"_type": "TraversalSpec", **step})
    return session.collect(
        [{"obj": session.root, "skip": False, "selectSet": steps}], paths, page_size
    )


@dataclass(frozen=True)
class Entity:
    ref: Ref
    name: str
    # What was read of it. A property that could not be read is left out.
    values: Mapping[str, Any]

    def is_called(self, name: str) -> bool:
        """Names repeat, so the managed object id serves too. A host's name is a DNS name."""
        if self.ref.type == HOST and name.lower() == self.name.lower():
            return True
        return name in (self.name, self.ref.id)


class InventoryTree:
    def __init__(self, session: Session, extra: Mapping[str, Sequence[str]]):
        """Read the tree, and the `extra` paths by type. Below the hosts, only what it names."""
        paths = {kind: ["name", "parent"] for kind in (FOLDER, DATACENTER, "ComputeResource", HOST)}
        # A datastore cluster is read as the folder that it also is.
        for kind in extra.keys() - {kinds.DATASTORE_CLUSTER}:
            own = ("runtime.host", "config.template") if kind == VM else ()
            paths[kind] = sorted({"name", "parent", *own, *extra[kind]})
        self.nodes: dict[Ref, Entity] = {}
        self._by_name: dict[tuple[str, str], list[Entity]] = {}
        for ref, values in walk(session, paths, {HOST, *extra}).items():
            readable = {key: value for key, value in values.items() if not isinstance(value, Fault)}
            if "name" in readable:
                node = self.nodes[ref] = Entity(ref, unescape(readable["name"]), readable)
                for key in {node.name.lower(), ref.id.lower()}:
                    self._by_name.setdefault((kind_of(ref), key), []).append(node)

    def lineage(self, node: Entity | None) -> Iterator[Entity]:
        """The node and all that hold it. A VM counts as inside its host."""
        while node:
            yield node
            above: Any = node.values.get("runtime.host") or node.values.get("parent")
            node = self.nodes.get(above)

    def holder(self, node: Entity, kind: str) -> Entity | None:
        return next((other for other in self.lineage(node) if kind_of(other.ref) == kind), None)

    def holder_name(self, node: Entity, kind: str) -> str | None:
        holder = self.holder(node, kind)
        return holder.name if holder else None

    def matches(self, node: Entity, filters: Filters) -> bool:
        holders = ((self.holder(node, kind), name) for kind, name in filters.items())
        return all(holder and holder.is_called(name) for holder, name in holders)

    def named(self, kind: str, name: str) -> list[Entity]:
        """Folders and resource pools nest, so the end of a path such as prod/web serves too."""
        similar = self._by_name.get((kind, name.lower()), [])
        if similar or kind not in (FOLDER, POOL) or "/" not in name:
            return [node for node in similar if node.is_called(name)]
        ends = self.named(kind, name.rpartition("/")[2])
        return [node for node in ends if f"/{self.path(node)}".endswith(f"/{name.lstrip('/')}")]

    def child(self, parent: Ref, kind: str, name: str) -> Ref | None:
        inside = (node for node in self.named(kind, name) if node.values.get("parent") == parent)
        return next((node.ref for node in inside if node.name == name), None)

    def nesting(self, node: Entity, kind: str) -> list[str]:
        """The folders or pools down to the node, but for the top one, which vSphere hides."""
        names = []
        above: Any = node
        while above and above.ref.type != DATACENTER:
            names += [above.name] if above.ref.type == kind else []
            above = self.nodes.get(above.values.get("parent"))
        return names[-2::-1]

    def within(self, kind: str, filters: Filters) -> list[Entity]:
        nodes = (node for node in self.nodes.values() if kind_of(node.ref) == kind)
        return sorted((n for n in nodes if self.matches(n, filters)), key=lambda n: (n.name, n.ref))

    def select(self, kind: str, filters: Filters, *, optional: bool = False) -> list[Entity]:
        """All of a kind that pass the filters, each of which must name exactly one object.

        If `optional`, the object that the kind's own filter names need not exist.
        """
        # By id, and as a message names them.
        outer: dict[str, str] = {}
        said: dict[str, str] = {}
        for level in (level for level in NOUNS if level in filters):
            name, noun = filters[level], NOUNS[level]
            found = [node for node in self.named(level, name) if self.matches(node, outer)]
            if len(found) > 1:
                places = ", ".join(f"{node.ref.id} ({self.path(node)})" for node in found)
                raise SalternError(
                    f"The {noun} name {name!r} is ambiguous: {places}. "
                    "Add a filter such as datacenter_name, or give the id as the name"
                )
            if not found and optional and level == kind:
                return []
            if not found:
                hint = suggestion(name, (node.name for node in self.within(level, outer)))
                raise NeedsEarlierState(
                    f"There is no {noun} {name!r}{describe(said)}.{hint}", (level, name)
                )
            outer[level], said[level] = found[0].ref.id, found[0].name
        return found if kind in outer else self.within(kind, outer)

    def one(self, kind: str, name: str, outer: Filters | None = None) -> Entity:
        return self.select(kind, {**(outer or {}), kind: name})[0]

    def path(self, node: Entity) -> str:
        return "/".join(other.name for other in reversed(list(self.lineage(node))[:-1]))


def describe(filters: Filters) -> str:
    return "".join(f" in {NOUNS[kind]} {name!r}" for kind, name in reversed(list(filters.items())))


def given(**names: str | None) -> dict[str, str]:
    """Filters from `datacenter=`, `cluster=` and `host=`, leaving out those that are None."""
    kinds = {"datacenter": DATACENTER, "cluster": CLUSTER, "host": HOST}
    return {kinds[level]: name for level, name in names.items() if name is not None}
