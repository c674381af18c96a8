"""What the proxy needs of vSphere: discovery, a ping, and the batch for a job."""

import importlib
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

from saltern.errors import SalternError, suggestion
from saltern.identities import Inventory, Member
from saltern.vsphere import arguments, grains, loader
from saltern.vsphere.client import config, session, wire
from saltern.vsphere.inventory import Entity, InventoryTree
from saltern.vsphere.jobs.batch import Batch, handle_of, parse_handle
from saltern.vsphere.jobs.target import Target
from saltern.vsphere.kinds import CLUSTER, DATACENTER, HOST, VM
from saltern.vsphere.vcenter import tagging

KINDS = {platform: kind for kind, platform in grains.PLATFORMS.items()}
DEFAULT_KINDS = ("datacenter", "cluster", "esxi")


class VsphereProvider:
    def __init__(
        self, block: Mapping[str, Any], opts: Mapping[str, Any], pillar: Mapping[str, Any]
    ):
        """Check the proxy's settings. Nothing is contacted yet."""
        self._profile = config.of_proxy(block, opts, pillar)
        self._session = session.of(self._profile.login(), opts)
        kinds = DEFAULT_KINDS if block.get("kinds") is None else block["kinds"]
        self._kinds = {_kind(name, "kinds") for name in _texts(kinds, "kinds")}
        self._include, self._exclude = _patterns(block, "include"), _patterns(block, "exclude")
        self._with_tags = arguments.check(block.get("tags", True), bool, "proxy:tags")
        # Jobs are forked from here, and these imports would cost each half a second.
        wire.schema()
        for module in loader.MODULES.values():
            importlib.import_module(module)

    def discover(self) -> Inventory:
        paths = {kind: names for kind, names in grains.PATHS.items() if kind in self._kinds}
        tree = InventoryTree(self._session, paths)
        about = self._session.about
        # A standalone host makes up a datacenter for itself.
        kinds = self._kinds if about["apiType"] == "VirtualCenter" else self._kinds & {HOST, VM}
        nodes = [
            node
            for node in tree.nodes.values()
            if node.ref.type in kinds and self._is_wanted(node, tree)
        ]
        tags = {}
        if self._with_tags and about["apiType"] == "VirtualCenter":
            tags = tagging.for_grains(
                Batch(self._session, self._profile), [node.ref for node in nodes]
            )
        members = [
            Member(
                _suffix(node, tree),
                handle_of(self._session, node.ref),
                grains.of_node(node, tree, self._session.login.host)
                | {"tags": tags.get(node.ref.id, {})},
            )
            for node in nodes
        ]
        return Inventory(members, wire.plain(grains.of_server(self._session.login.host, about)))

    def ping(self) -> None:
        self._session.ping()

    def ping_member(self, batch: Batch, handle: str) -> None:
        """Raise if it is gone, or is a host or VM that vCenter cannot reach."""
        uuid, ref = parse_handle(handle)
        Target(batch, ref, ref.id, uuid).read("name")

    def batch(self, handles: Sequence[str]) -> Batch:
        return Batch(self._session, self._profile, (parse_handle(handle)[1] for handle in handles))

    def _is_wanted(self, node: Entity, tree: InventoryTree) -> bool:
        """A pattern for one kind holds for all that is inside that kind, too."""
        if node.values.get("config.template"):
            return False
        levels = list(grains.PLATFORMS)
        for kind in levels[: levels.index(node.ref.type) + 1]:
            # A VM moves between hosts, and must not come and go with them.
            if kind == HOST and node.ref.type == VM:
                continue
            name = tree.holder_name(node, kind)
            if kind in self._include and not _matches(name, self._include[kind]):
                return False
            if _matches(name, self._exclude.get(kind, [])):
                return False
        return True


def _suffix(node: Entity, tree: InventoryTree) -> str:
    kind = node.ref.type
    # Many people may name a VM, and an id decides who gets which pillar.
    name = node.ref.id if kind == VM else node.name
    if kind == CLUSTER:
        name = f"{tree.holder_name(node, DATACENTER)}.{name}"
    return f"{grains.PLATFORMS[kind]}.{name}"


def _matches(name: str | None, patterns: Sequence[str]) -> bool:
    if name is None:
        return False
    return any(
        name.lower() == pattern or fnmatchcase(name.lower(), pattern) for pattern in patterns
    )


def _kind(name: str, setting: str) -> str:
    if name not in KINDS:
        known = ", ".join(KINDS)
        raise SalternError(f"proxy:{setting} has {name!r}; use {known}.{suggestion(name, KINDS)}")
    return KINDS[name]


def _texts(value: object, setting: str) -> list[str]:
    items = value if isinstance(value, list | tuple) else [value]
    if not all(type(item) in (str, int) for item in items):
        raise SalternError(f"proxy:{setting} must be a list of names")
    return [str(item).lower() for item in items]


def _patterns(block: Mapping[str, Any], setting: str) -> dict[str, list[str]]:
    value = block.get(setting) or {}
    if not isinstance(value, Mapping):
        raise SalternError(f"proxy:{setting} maps kinds to names, as in {{cluster: ['prod*']}}")
    return {
        _kind(kind, setting): _texts(names, f"{setting}:{kind}") for kind, names in value.items()
    }
