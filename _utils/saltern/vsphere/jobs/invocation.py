"""What a call's arguments ask for."""

from dataclasses import dataclass
from typing import Any, get_type_hints

from saltern.errors import SalternError, suggestion
from saltern.vsphere import arguments
from saltern.vsphere.client import wire
from saltern.vsphere.inventory import Filters
from saltern.vsphere.kinds import ANY, DATACENTER, HOST, NOUNS, OBJECT_TYPES, ROOT
from saltern.vsphere.loader import SaltFunction

_Text = str | None


@dataclass(frozen=True)
class Invocation:
    function: SaltFunction
    # Of the objects that the call is about.
    kind: str
    # For the operation.
    arguments: dict[str, Any]
    filters: Filters
    # A state's name, where it may be any text. If an object is so called, it is one more filter.
    label: str | None
    profile: str | None
    # saltext.vmware's own states hand over their connection, whose address stands for a profile.
    address: str | None
    # One object is named, so its result stands alone.
    single: bool


def bind(
    function: SaltFunction, args: tuple[Any, ...], kwargs: dict[str, Any], own_kind: str | None
) -> Invocation:
    """`own_kind` is that of the identity on which the call runs."""
    leading, required, on_identity = function.leading, set(function.required), bool(own_kind)
    given = _given(function, args, kwargs)
    # On an identity, `power_state reset` is short for `power_state state=reset`.
    if on_identity and not function.is_state and args and required - given.keys():
        shifted = (*args[: function.after], *(None for _ in leading), *args[function.after :])
        given = _given(function, shifted, kwargs)
    for name in function.required:
        if name not in given:
            raise SalternError(f"{name} is required")
    own = _checked(function.operation, function, given)
    if function.settings:
        own["settings"] = function.settings(**_checked(function.settings, function, given))
    names = {name: arguments.check(given.get(name), _Text, name) for name in function.levels}
    everything = arguments.check(given.get("all_hosts", False), bool, "all_hosts")
    everything = everything or own.get("get_all_hosts", False)

    is_label = _name_is_label(function, names, everything or on_identity)
    label = names.pop("name") if is_label else None
    filters: dict[str, str] = {}
    for name, value in names.items():
        if value is not None and filters.setdefault(function.levels[name], value) != value:
            raise SalternError(f"{leading[0]} and {name} name different objects")
    kind = function.kind
    if kind == ANY:
        kind = _chosen_kind(given, filters, own_kind)
    elif function.anywhere and not on_identity and DATACENTER not in filters:
        kind = ROOT
    if not on_identity and kind != ROOT:
        _check_reach(function, filters, everything)
    profile = arguments.check(given.get("profile"), _Text, "profile")
    address = wire.address_of(given["service_instance"]) if "service_instance" in given else None
    named = bool(leading) and names.get(leading[0]) is not None and not function.many
    single = on_identity or named or kind == ROOT or function.anywhere or "object_name" in given
    return Invocation(function, kind, own, filters, label, profile, address, single)


def _given(function: SaltFunction, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    try:
        bound = function.signature.bind_partial(*args, **kwargs).arguments
    except TypeError as error:
        raise SalternError(str(error)) from None
    for name in bound.get("kwargs", {}):
        if not name.startswith("__"):
            hint = suggestion(name, function.signature.parameters)
            raise SalternError(f"There is no argument {name!r}.{hint}")
    return {name: value for name, value in bound.items() if value is not None}


def _checked(annotated: Any, function: SaltFunction, given: dict[str, Any]) -> dict[str, Any]:
    return {
        name: arguments.check(given[name], kind, name)
        for name, kind in get_type_hints(annotated, include_extras=True).items()
        if name in given and name in function.own
    }


def _chosen_kind(given: dict[str, Any], filters: dict[str, str], own_kind: str | None) -> str:
    """The kind that `object_type` names, or else the innermost filter's. Adds `object_name`."""
    word = arguments.check(given.get("object_type"), _Text, "object_type")
    name = arguments.check(given.get("object_name"), _Text, "object_name")
    if word is not None:
        kind = arguments.pick(OBJECT_TYPES, word, "There is no object_type")
    elif own_kind or (filters and name is None):
        kind = own_kind or max(filters, key=list(NOUNS).index)
    else:
        raise SalternError(f"object_type is required: one of {', '.join(OBJECT_TYPES)}")
    if kind == ROOT and (filters or name is not None):
        raise SalternError("object_type=vcenter takes no object_name and no filter")
    if name is not None and filters.setdefault(kind, name) != name:
        raise SalternError("object_name and a filter name different objects")
    return kind


def _name_is_label(function: SaltFunction, names: dict[str, _Text], implied: bool) -> bool:
    if not function.is_state or function.leading[:1] != ("name",) or function.optional:
        return False
    others = [name for name, value in names.items() if value is not None and name != "name"]
    by_filter = "host_name" in others or (function.filters_win and bool(others))
    return implied or (function.kind == HOST and by_filter)


def _check_reach(function: SaltFunction, filters: Filters, everything: bool) -> None:
    if function.kind == HOST and not function.optional:
        if function.writes and not filters and not everything:
            raise SalternError(
                "A write needs host_name, cluster_name or datacenter_name; "
                "to change every host, pass all_hosts=True"
            )
    elif function.kind == ANY:
        if function.writes and not filters:
            raise SalternError(
                "A write needs object_name, host_name, cluster_name or datacenter_name"
            )
    elif function.leading and not function.many and function.kind not in filters:
        raise SalternError(f"{function.leading[0]} is required")
