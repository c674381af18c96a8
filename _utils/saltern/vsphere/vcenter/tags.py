"""Tags and their categories. Either may be named by its id, and a tag also as category:name."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Literal
from urllib.parse import quote

from saltern.errors import SalternError, suggestion
from saltern.vsphere.client import rest
from saltern.vsphere.client.wire import Fault
from saltern.vsphere.jobs.batch import Batch
from saltern.vsphere.jobs.changes import (
    NeedsEarlierState,
    Plan,
    differences,
    having,
    presence,
    removal,
)
from saltern.vsphere.jobs.target import Target
from saltern.vsphere.kinds import OBJECT_TYPES, ROOT

Cardinality = Literal["SINGLE", "MULTIPLE"]
Record = dict[str, Any]

TAG, CATEGORY = "tag", "category"
_ID = "urn:vmomi:InventoryService"


def call(batch: Batch, verb: str, path: str, body: Any = None) -> Any:
    with batch.slots:
        return rest.of(batch.session).call(verb, f"cis/tagging/{path}", body)


def ids(batch: Batch, kind: str) -> list[str]:
    return batch.shared((kind, "ids"), lambda: sorted(call(batch, "GET", kind)))


def records(batch: Batch, kind: str, wanted: Iterable[str]) -> list[Record]:
    """The API takes one request for each. One that has been deleted meanwhile is left out."""

    def load(identifier: str) -> Record | None:
        try:
            return call(batch, "GET", f"{kind}/{quote(identifier, safe=':')}")
        except Fault as fault:
            if fault.kind != "NOT_FOUND":
                raise
            return None

    def one(identifier: str) -> Record | None:
        return batch.shared((kind, identifier), lambda: load(identifier))

    identifiers = list(wanted)
    if missing := [each for each in identifiers if not batch.has_shared((kind, each))]:
        with ThreadPoolExecutor(int(batch.session.login.concurrency) or 1) as pool:
            list(pool.map(one, missing))
    return [record for record in map(one, identifiers) if record]


def full_name(batch: Batch, tag: Record) -> tuple[str, str]:
    """The names of its category and of itself."""
    categories = records(batch, CATEGORY, [tag["category_id"]])
    return categories[0]["name"] if categories else tag["category_id"], tag["name"]


def find_category(batch: Batch, name: str) -> Record | None:
    found = _categories(batch)
    return next((one for one in found if name in (one["name"], one["id"])), None)


def require_category(batch: Batch, name: str) -> Record:
    if category := find_category(batch, name):
        return category
    hint = suggestion(name, (one["name"] for one in _categories(batch)))
    raise NeedsEarlierState(f"There is no category {name!r}.{hint}", (CATEGORY, name))


def find_tag(batch: Batch, name: str, category_name: str | None = None) -> Record | None:
    if name.startswith(_ID):
        return next(iter(records(batch, TAG, [name])), None)
    category, name = _split(batch, name, category_name)
    if category_name is not None and not category:
        return None
    found = [tag for tag in _tags(batch, category) if tag["name"] == name]
    if len(found) > 1:
        choices = ", ".join(sorted(":".join(full_name(batch, tag)) for tag in found))
        raise SalternError(f"The tag name {name!r} is ambiguous: {choices}")
    return found[0] if found else None


def require_tag(batch: Batch, name: str) -> Record:
    if tag := find_tag(batch, name):
        return tag
    category, _ = _split(batch, name, None)
    known = (":".join(full_name(batch, tag)) for tag in _tags(batch, category))
    raise NeedsEarlierState(f"There is no tag {name!r}.{suggestion(name, known)}", (TAG, name))


def plan_tag(
    vcenter: Target, name: str, category_name: str | None, description: str | None
) -> Plan:
    batch = vcenter.batch
    if tag := find_tag(batch, name, category_name):
        return plan_tag_update(vcenter, tag, None, description)
    category, name = _split(batch, name, category_name)
    if category_name is None and not category:
        if ":" not in name:
            raise SalternError("a new tag needs its category: give category_id, or category:name")
        category_name, _, name = name.partition(":")
    category = category or require_category(batch, str(category_name))
    spec = {"name": name, "category_id": category["id"], "description": description or ""}
    changes = presence(
        None, {"description": description}, lambda _: _write(vcenter, "POST", TAG, spec)
    )
    return having(changes, (TAG, name), (TAG, f"{category['name']}:{name}"))


def plan_tag_update(
    vcenter: Target, tag: Record, name: str | None, description: str | None
) -> Plan:
    wanted = {"name": name, "description": description}
    return differences(tag, wanted, lambda new: _write(vcenter, "PATCH", f"{TAG}/{tag['id']}", new))


def plan_tag_removal(vcenter: Target, tag: Record | None) -> Plan:
    """It comes off every object that has it."""
    if not tag:
        return []
    changes = removal({}, lambda: _write(vcenter, "DELETE", f"{TAG}/{tag['id']}"))
    return having(changes, ("gone", tag["id"]))


def plan_category(
    vcenter: Target,
    name: str,
    types: list[str] | None,
    cardinality: str | None,
    description: str | None,
) -> Plan:
    if category := find_category(vcenter.batch, name):
        return plan_category_update(vcenter, category, None, types, cardinality, description)
    spec = {
        "associable_types": api_types(types or []),
        "cardinality": cardinality or "SINGLE",
        "description": description or "",
    }
    changes = presence(
        None, spec, lambda _: _write(vcenter, "POST", CATEGORY, {"name": name, **spec})
    )
    return having(changes, (CATEGORY, name))


def plan_category_update(
    vcenter: Target,
    category: Record,
    name: str | None,
    types: list[str] | None,
    cardinality: str | None,
    description: str | None,
) -> Plan:
    held, wanted = (
        category["associable_types"],
        {"name": name, "cardinality": cardinality, "description": description},
    )
    now, asked = api_types(held), None if types is None else api_types(types)
    # The empty list stands for all types.
    if asked and (not now or set(now) - set(asked)):
        raise SalternError(f"a category's associable_types can only grow; it has {now or 'all'}")
    if (category["cardinality"], cardinality) == ("MULTIPLE", "SINGLE"):
        raise SalternError("a category's cardinality cannot go back from MULTIPLE to SINGLE")

    def make(new: dict[str, Any]) -> None:
        if new.get("associable_types"):
            new = new | {"associable_types": held + sorted(set(asked or ()) - set(now))}
        _write(vcenter, "PATCH", f"{CATEGORY}/{category['id']}", new)

    return differences(
        category | {"associable_types": now}, wanted | {"associable_types": asked}, make
    )


def plan_category_removal(vcenter: Target, category: Record | None, force: bool) -> Plan:
    if not category:
        return []
    if not force and (tags := _tags(vcenter.batch, category)):
        gone = (("gone", tag["id"]) for tag in tags)
        raise NeedsEarlierState(f"it has {len(tags)} tags; delete them, or pass force=True", *gone)
    return removal({}, lambda: _write(vcenter, "DELETE", f"{CATEGORY}/{category['id']}"))


def api_types(names: Sequence[str]) -> list[str]:
    """Our words for the types serve too. vCenter puts a prefix before some of its own."""
    words = {word: kind for word, kind in OBJECT_TYPES.items() if kind != ROOT}
    words["dvswitch"] = f"Vmware{words['dvswitch']}"
    return sorted({words.get(name, name.removeprefix("urn:vim25:")) for name in names})


def _categories(batch: Batch) -> list[Record]:
    return records(batch, CATEGORY, ids(batch, CATEGORY))


def _tags(batch: Batch, category: Record | None) -> list[Record]:
    if not category:
        return records(batch, TAG, ids(batch, TAG))
    path, body = f"{TAG}?action=list-tags-for-category", {"category_id": category["id"]}
    inside = batch.shared((TAG, "in", category["id"]), lambda: call(batch, "POST", path, body))
    return records(batch, TAG, inside or [])


def _split(batch: Batch, name: str, category_name: str | None) -> tuple[Record | None, str]:
    """The category, if one is named, and the tag's own name. Both may hold colons."""
    if category_name is not None:
        return find_category(batch, category_name), name
    for category in _categories(batch) if ":" in name else ():
        if name.startswith(f"{category['name']}:"):
            return category, name[len(category["name"]) + 1 :]
    return None, name


def _write(vcenter: Target, verb: str, path: str, body: Any = None) -> None:
    try:
        call(vcenter.batch, verb, path, body)
    finally:
        vcenter.batch.forget_shared()
        vcenter.origin.changed_grains |= verb != "POST"
