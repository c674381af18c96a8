"""Where a new virtual machine goes, and what it is cloned from."""

from dataclasses import dataclass

from saltern.errors import SalternError
from saltern.vsphere import inventory
from saltern.vsphere.client.wire import Ref
from saltern.vsphere.inventory import Entity
from saltern.vsphere.jobs.changes import NeedsEarlierState
from saltern.vsphere.jobs.target import CONNECTION, Target
from saltern.vsphere.kinds import CLUSTER, DATACENTER, DATASTORE_CLUSTER, FOLDER, HOST, POOL, VM
from saltern.vsphere.objects import datastores
from saltern.vsphere.parameters import CloneSettings


@dataclass(frozen=True)
class Place:
    datacenter: Target
    # A cluster, or what stands for one around a host that is in none.
    compute: Target
    pool: Ref
    # None leaves the choice to DRS.
    host: Target | None

    def some_host(self) -> Target:
        """One that shows which networks there are."""
        nodes = self.compute.batch.inventory().within(HOST, {})
        inside = [node for node in nodes if node.values.get("parent") == self.compute.ref]
        self.compute.batch.add(node.ref for node in inside)
        hosts = [self.host] if self.host else [self.compute.other(n.ref, n.name) for n in inside]
        for host in hosts:
            if host.peek(CONNECTION) == ["connected"]:
                return host
        raise SalternError(f"{(self.host or self.compute).name} has no host that is connected")

    def datastore(self, name: str) -> tuple[Ref, str]:
        """With its name. For a datastore cluster, the member that has the most free space."""
        owner = self.host or self.compute
        try:
            return datastores.find(owner, name), name
        except NeedsEarlierState:
            if not (pod := self.datacenter.lookup(DATASTORE_CLUSTER, name)):
                raise
        usable = [
            (store["freeSpace"], ref, store["name"])
            for ref, store in datastores.of_host(owner).items()
            if ref in (pod.get("childEntity") or [])
            and store["accessible"]
            and store["maintenanceMode"] in (None, "normal")
        ]
        if not usable:
            raise SalternError(f"{owner.name} can use no datastore of {name}")
        return max(usable)[1:]

    def folder(self, name: str | None) -> Ref:
        """A VM folder at any depth, by its name or the end of its path."""
        top = self.datacenter.get("vmFolder")
        if not name or not name.strip("/"):
            return top
        tree = self.datacenter.batch.inventory(FOLDER)
        named = tree.named(FOLDER, name.strip("/"))
        found = [node for node in named if any(one.ref == top for one in tree.lineage(node))]
        # A whole path is meant as it stands.
        found = [n for n in found if "/".join(tree.nesting(n, FOLDER)) == name.strip("/")] or found
        if len(found) > 1:
            paths = ", ".join(sorted(map(tree.path, found)))
            raise SalternError(f"The folder name {name!r} is ambiguous: {paths}")
        if not found:
            message = f"There is no VM folder {name!r} in {self.datacenter.name}"
            raise NeedsEarlierState(message, (FOLDER, name.strip("/")))
        return found[0].ref


def find(vcenter: Target, clone: CloneSettings) -> Place:
    filters = inventory.given(
        datacenter=clone.datacenter_name, cluster=clone.cluster_name, host=clone.host_name
    )
    tree = vcenter.batch.inventory(VM if clone.resource_pool is None else POOL)
    host = compute = pool = None
    if HOST in filters:
        (host,) = tree.select(HOST, filters)
        compute = tree.nodes[host.values["parent"]]
    elif CLUSTER in filters:
        (compute,) = tree.select(CLUSTER, filters)
    if clone.resource_pool is not None:
        filters.pop(HOST, None)
        if compute and compute.ref.type == CLUSTER:
            filters[CLUSTER] = compute.ref.id
        pool = tree.one(POOL, clone.resource_pool, filters)
        owner = next(node for node in tree.lineage(pool) if node.ref.type != POOL)
        if compute and compute.ref != owner.ref:
            raise SalternError(f"the resource pool {pool.name} is not in {compute.name}")
        compute = owner
    if not compute:
        raise SalternError("host_name or cluster_name is required, or else resource_pool")
    datacenter = tree.holder(compute, DATACENTER)
    assert datacenter
    own = vcenter.other(compute.ref, compute.name)
    return Place(
        vcenter.other(datacenter.ref, datacenter.name),
        own,
        pool.ref if pool else own.get("resourcePool"),
        vcenter.other(host.ref, host.name) if host else None,
    )


def source(vcenter: Target, name: str, datacenter: str | None) -> Entity:
    """Datacenters often each have a template of one name: take the nearest."""
    tree, inside = vcenter.batch.inventory(VM), inventory.given(datacenter=datacenter)
    near = any(tree.matches(node, inside) for node in tree.named(VM, name))
    return tree.one(VM, name, inside if near else None)
