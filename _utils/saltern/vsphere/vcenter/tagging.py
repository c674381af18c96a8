"""Which objects have which tags. However many objects a job has, this takes few requests."""

import functools
import logging
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from saltern.common import disk
from saltern.errors import SalternError
from saltern.vsphere.client.wire import Ref
from saltern.vsphere.inventory import kind_of
from saltern.vsphere.jobs.batch import Batch
from saltern.vsphere.jobs.changes import Change, NeedsEarlierState, Plan
from saltern.vsphere.jobs.target import Target
from saltern.vsphere.vcenter import tags
from saltern.vsphere.vcenter.tags import CATEGORY, TAG, Record

log = logging.getLogger(__name__)

# The names of the tags, by the name of their category.
Names = dict[str, list[str]]

# VMware advises no more objects than this in one request.
_PAGE = 2000
_FORMAT = 1


def attached(target: Target) -> Names:
    return _names(target.batch, _own(target))


def for_grains(batch: Batch, refs: Sequence[Ref]) -> dict[str, Names]:
    """By object id. Pillar may be matched by tags, so an outage must not take them away."""
    file = batch.session.folder / f"tags-{batch.session.about.get('instanceUuid')}.json"
    try:
        ids = _load(batch, refs)
        used = tags.records(batch, TAG, {one for each in ids.values() for one in each})
        tags.records(batch, CATEGORY, {tag["category_id"] for tag in used})
        found = {ref.id: _names(batch, tags.records(batch, TAG, ids[ref])) for ref in refs}
    except SalternError as error:
        log.warning("The grain `tags` stays as it was, for the tags cannot be read: %s", error)
        return disk.read_record(file, _FORMAT).get("objects", {})
    disk.write_record(file, _FORMAT, {"objects": found})
    return found


def plan_attach(target: Target, names: list[str], replace: bool) -> Plan:
    batch, own = target.batch, _own(target)
    wanted = list(
        {tag["id"]: tag for tag in (tags.require_tag(batch, name) for name in names)}.values()
    )
    going = []
    for tag in (tag for tag in wanted if tag not in own):
        category = tags.require_category(batch, tag["category_id"])
        types = tags.api_types(category["associable_types"])
        if types and not {target.ref.type, kind_of(target.ref)} & set(types):
            raise SalternError(f"the tags of {category['name']} are only for: {', '.join(types)}")
        rivals = [
            one for one in wanted + own if one != tag and one["category_id"] == category["id"]
        ]
        for rival in rivals if category["cardinality"] == "SINGLE" else ():
            only_one = f"an object can have only one tag of {category['name']}"
            if rival in wanted:
                raise SalternError(only_one)
            if not replace:
                message = f"it has {rival['name']}, and {only_one}; detach it, or pass replace=True"
                raise NeedsEarlierState(message, ("detached", target.ref.id, rival["id"]))
            going.append(rival)
    return _plan(target, going, [tag for tag in wanted if tag not in own])


def plan_detach(target: Target, names: list[str]) -> Plan:
    wanted = [tags.find_tag(target.batch, name) for name in names]
    return _plan(target, [tag for tag in _own(target) if tag in wanted], [])


def _plan(target: Target, going: list[Record], coming: list[Record]) -> Plan:
    changes, now = [], _own(target)
    for action, tag in [*(("detach", one) for one in going), *(("attach", one) for one in coming)]:
        after = [*now, tag] if action == "attach" else [one for one in now if one != tag]
        old, new = (
            sorted(":".join(tags.full_name(target.batch, one)) for one in each)
            for each in (now, after)
        )
        make = functools.partial(_change, target, action, tag["id"])
        changes.append(
            Change({"tags": old}, {"tags": new}, make, ((f"{action}ed", target.ref.id, tag["id"]),))
        )
        now = after
    return changes


def _change(target: Target, action: str, tag_id: str) -> None:
    batch, path = target.batch, f"tag-association/{tag_id}?action={action}"
    for_many = f"{path}-tag-{'to' if action == 'attach' else 'from'}-multiple-objects"

    def send(refs: list[Ref]) -> bool:
        return tags.call(batch, "POST", for_many, {"object_ids": list(map(_object_id, refs))})[
            "success"
        ]

    target.origin.changed_grains = True
    # The answer for many does not say which of them failed, so each then asks for itself.
    if not batch.together(for_many, target.ref, send):
        tags.call(batch, "POST", path, {"object_id": _object_id(target.ref)})
    ids = _ids(target)
    ids.add(tag_id) if action == "attach" else ids.discard(tag_id)


def _own(target: Target) -> list[Record]:
    # This fails for an object that is gone, or is in another vCenter.
    target.peek("name")
    return tags.records(target.batch, TAG, sorted(_ids(target)))


def _ids(target: Target) -> set[str]:
    batch = target.batch
    known = batch.shared("attached tags", lambda: _load(batch, batch.refs()))
    if target.ref not in known:
        known |= _load(batch, [target.ref])
    return known[target.ref]


def _load(batch: Batch, refs: Sequence[Ref]) -> dict[Ref, set[str]]:
    found: dict[Ref, set[str]] = {ref: set() for ref in refs}
    path = "tag-association?action=list-attached-tags-on-objects"
    for start in range(0, len(refs), _PAGE):
        body = {"object_ids": list(map(_object_id, refs[start : start + _PAGE]))}
        for entry in tags.call(batch, "POST", path, body) or []:
            found[Ref(entry["object_id"]["type"], entry["object_id"]["id"])] = set(
                entry.get("tag_ids") or []
            )
    return found


def _object_id(ref: Ref) -> Mapping[str, Any]:
    return {"type": ref.type, "id": ref.id}


def _names(batch: Batch, found: Iterable[Record]) -> Names:
    names: Names = {}
    for category, name in sorted(tags.full_name(batch, tag) for tag in found):
        names.setdefault(category, []).append(name)
    return names
