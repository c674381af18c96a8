"""Custom attributes: their definitions, and their values on objects."""

from collections.abc import Mapping
from typing import Any

from saltern.errors import SalternError
from saltern.vsphere import arguments
from saltern.vsphere.inventory import kind_of
from saltern.vsphere.jobs.changes import Plan, creation, having, removal, step
from saltern.vsphere.jobs.target import Target
from saltern.vsphere.kinds import OBJECT_TYPES, ROOT

_WORDS = {kind: word for word, kind in OBJECT_TYPES.items() if kind != ROOT}


def definitions(vcenter: Target) -> list[dict[str, Any]]:
    """One without a type is for all objects."""
    kinds = ((field, field.get("managedObjectType")) for field in _fields(vcenter))
    return [{"name": one["name"], "for_type": _WORDS.get(kind or "", kind)} for one, kind in kinds]


def plan_definition(vcenter: Target, name: str, word: str | None) -> Plan:
    kind = _kind(word)
    held = {field.get("managedObjectType") for field in _fields(vcenter) if field["name"] == name}
    if held & {kind, None}:
        return []
    if held and kind is None:
        raise SalternError("it is defined for one type already, and so cannot be for all")
    manager = vcenter.service("customFieldsManager")
    changes = creation({}, lambda: manager.write("AddCustomFieldDef", name=name, moType=kind))
    return having(changes, ("attribute", name))


def plan_definition_removal(vcenter: Target, name: str, word: str | None) -> Plan:
    """Its values go with it."""
    kind = _kind(word)
    named = [field for field in _fields(vcenter) if field["name"] == name]
    found = [field for field in named if kind in (None, field.get("managedObjectType"))]
    if len(found) > 1:
        raise SalternError("it is defined for several types, so give for_type")
    manager = vcenter.service("customFieldsManager")
    return (
        removal({}, lambda: manager.write("RemoveCustomFieldDef", key=found[0]["key"]))
        if found
        else []
    )


def values(target: Target) -> dict[str, str]:
    """An attribute that has no value here is empty."""
    (held,) = target.peek("customValue")
    texts = {entry["key"]: entry.get("value", "") for entry in held or []}
    return {name: texts.get(key, "") for name, key in _keys(target).items()}


def plan_values(target: Target, wanted: Mapping[str, str]) -> Plan:
    current, manager = values(target), target.service("customFieldsManager")

    def plan_one(name: str) -> Plan:
        key = arguments.pick(_keys(target), name, "it has no attribute", ("attribute", name))

        def make() -> None:
            target.query(manager.ref, "SetField", entity=target.ref, key=key, value=wanted[name])
            target.refresh()

        return step(name, current[name], wanted[name], make)

    return [change for name in wanted for change in plan_one(name)]


def _kind(word: str | None) -> str | None:
    kinds = {word: kind for kind, word in _WORDS.items()}
    return None if word is None else arguments.pick(kinds, word, "for_type cannot be")


def _fields(target: Target) -> list[dict[str, Any]]:
    return target.service("customFieldsManager").get("field") or []


def _keys(target: Target) -> dict[str, int]:
    fitting = (None, target.ref.type, kind_of(target.ref))
    return {
        one["name"]: one["key"]
        for one in _fields(target)
        if one.get("managedObjectType") in fitting
    }
