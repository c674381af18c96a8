"""The folders of a datacenter. Each is named by its path from the top, such as prod/web."""

from typing import Literal

from saltern.errors import SalternError, suggestion
from saltern.vsphere.client.wire import Ref
from saltern.vsphere.inventory import escape
from saltern.vsphere.jobs.changes import NeedsEarlierState, Plan, creation, having, removal, step
from saltern.vsphere.jobs.target import Target
from saltern.vsphere.kinds import FOLDER
from saltern.vsphere.objects import containers

Type = Literal["vm", "host", "datastore", "network"]


def listing(place: Target) -> list[str]:
    """Whole paths, such as /ams/vm/prod/web."""
    tree = place.batch.inventory(FOLDER)
    nodes = (tree.nodes[folder.ref] for folder in place.everything(FOLDER))
    return sorted(f"/{tree.path(node)}" for node in nodes if tree.nesting(node, FOLDER))


def find(place: Target, path: str, kind: str) -> Target | None:
    datacenter = place.datacenter()
    ref: Ref | None = datacenter.get(f"{kind}Folder")
    for name in containers.path_parts(path):
        ref = ref and place.batch.inventory(FOLDER).child(ref, FOLDER, name)
    return place.other(ref, path) if ref else None


def require(place: Target, path: str, kind: str) -> Target:
    if folder := find(place, path, kind):
        return folder
    known = [one.partition(f"/{kind}/")[2] for one in listing(place.datacenter())]
    message = f"There is no {kind} folder {path!r}.{suggestion(path, known)}"
    raise NeedsEarlierState(message, (FOLDER, kind, path.strip("/")))


def plan(place: Target, path: str, kind: str) -> Plan:
    """With the folders above it, if they are missing."""
    names = _own_parts(path)
    paths = ["/".join(names[:length]) for length in range(len(names) + 1)]
    if find(place, path, kind):
        return []

    def make() -> None:
        for above, own, name in zip(paths, paths[1:], names, strict=False):
            if not find(place, own, kind):
                require(place, above, kind).write("CreateFolder", name=escape(name))

    effects = [(FOLDER, kind, own) for own in paths] + [(FOLDER, own) for own in (*paths, *names)]
    return having(creation({}, make), *effects)


def plan_removal(place: Target, path: str, kind: str, force: bool) -> Plan:
    _own_parts(path)
    if not (folder := find(place, path, kind)):
        return []
    if not force:
        containers.require_empty(folder.refresh().get("childEntity") or [])
    return having(removal({}, lambda: folder.write("Destroy_Task")), ("gone", folder.ref.id))


def plan_rename(place: Target, path: str, new_name: str, kind: str) -> Plan:
    if len(containers.path_parts(new_name)) != 1:
        raise SalternError("new_folder_name must be one name, and no path")
    new_path = "/".join([*_own_parts(path)[:-1], new_name])
    return _plan_change(place, path, new_path, kind, "Rename_Task")


def plan_move(place: Target, path: str, destination: str, kind: str) -> Plan:
    names, outer = _own_parts(path), containers.path_parts(destination)
    if outer[: len(names)] == names:
        raise SalternError("a folder cannot move into itself")
    require(place, destination, kind)
    return _plan_change(place, path, "/".join([*outer, names[-1]]), kind, "MoveIntoFolder_Task")


def _plan_change(place: Target, path: str, new_path: str, kind: str, method: str) -> Plan:
    folder, there = find(place, path, kind), find(place, new_path, kind)
    if there and (not folder or folder.ref == there.ref):
        return []
    if there:
        raise SalternError(f"there is a folder {new_path!r} already")
    moved = require(place, path, kind)
    above, _, name = new_path.rpartition("/")

    def make() -> None:
        if method == "Rename_Task":
            moved.write(method, newName=escape(name))
        else:
            require(place, above, kind).write(method, list=[moved.ref])

    return having(step("path", path, new_path, make), (FOLDER, kind, new_path))


def _own_parts(path: str) -> list[str]:
    if not (names := containers.path_parts(path)):
        raise SalternError("the top folder belongs to vSphere; name one below it")
    return names
