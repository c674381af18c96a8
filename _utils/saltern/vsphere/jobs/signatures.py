"""The public signature of an operation, and what a call's arguments ask for."""

import inspect
import textwrap
from collections.abc import Callable
from dataclasses import dataclass, replace
from inspect import Parameter
from typing import Any

from saltern.errors import SalternError
from saltern.vsphere.inventory import CLUSTER, DATACENTER, HOST, NOUNS, ROOT, VM
from saltern.vsphere.jobs import arguments
from saltern.vsphere.jobs.selection import Selection

_FILTERS = {"datacenter_name": DATACENTER, "cluster_name": CLUSTER, "host_name": HOST}
_FILTERS_OF = {
    ROOT: [],
    DATACENTER: [],
    CLUSTER: ["datacenter_name"],
    HOST: list(_FILTERS),
    VM: list(_FILTERS),
}
_Text = str | None


@dataclass(frozen=True)
class Form:
    kind: str
    # Parameters that come first. The first names the object, and a second its datacenter.
    leading: tuple[str, ...] = ()
    writes: bool = False
    is_state: bool = False
    # The object that is named need not exist. Its name is then never a mere label.
    optional: bool = False
    # A host's own login will not do.
    needs_vcenter: bool = False
    # The name is one filter among others: it may be left out, and results are by name.
    many: bool = False
    # A state's name is only a label as soon as any filter is given.
    filters_win: bool = False
    # Makes one result of the results by name.
    combine: Callable[[dict[str, Any]], Any] | None = None
    # The leading parameters follow the operation's own, as they name what holds a new object.
    comes_last: bool = False
    # Parameters that must be given here, although they have a default.
    required: tuple[str, ...] = ()
    # Takes the connection that saltext.vmware's own states pass in.
    service_instance: bool = False


@dataclass(frozen=True)
class Request:
    wanted: Selection
    # For the operation.
    arguments: dict[str, Any]
    # One object is named, so its result stands alone.
    single: bool
    service_instance: Any
    # The name of what is to be made, if the operation works on its future container.
    newcomer: str | None

    def with_profile(self, name: str) -> "Request":
        return replace(self, wanted=replace(self.wanted, profile=name))


class Public:
    def __init__(self, form: Form, operation: Callable[..., Any]):
        self.form = form
        self._own = dict(list(inspect.signature(operation).parameters.items())[1:])
        # A function and its state share a long list of parameters as a dataclass.
        self._settings = self._own.pop("settings").annotation if "settings" in self._own else None
        self._grouped = inspect.signature(self._settings).parameters if self._settings else {}
        self._own |= self._grouped
        for name in form.required:
            self._own[name] = self._own[name].replace(default=Parameter.empty)
        self._required = [name for name, own in self._own.items() if own.default is own.empty]
        taken = {*self._own, *form.leading}
        rest = [name for name in _FILTERS_OF[form.kind] if name not in taken]
        rest = [name for name in rest if len(form.leading) < 2 or name != "datacenter_name"]
        self._levels = dict(zip(form.leading, (form.kind, DATACENTER), strict=False))
        self._levels |= {name: _FILTERS[name] for name in rest}

        # Salt passes a state only the arguments that it names, and a state must take `name`.
        label = ["name"] if form.is_state and "name" not in taken else []
        first, last = ((), form.leading) if form.comes_last else (form.leading, ())
        parameters = [_parameter(name, None) for name in (*label, *first)]
        for name, own in self._own.items():
            # An identity leaves the leading names out, and no required parameter may follow them.
            lax = own.default is own.empty and parameters and parameters[-1].default is None
            parameters.append(_parameter(name, None if lax else own.default))
        parameters += [_parameter(name, None) for name in (*last, *rest, "profile")]
        if form.writes and form.kind == HOST and not form.optional:
            parameters.append(_parameter("all_hosts", False))
        if form.service_instance:
            parameters.append(_parameter("service_instance", None))
        self.signature = inspect.Signature(parameters)
        self.explanation = textwrap.fill(self._explain(rest), 92)

    def bind(self, args: tuple[Any, ...], kwargs: dict[str, Any], *, on_identity: bool) -> Request:
        form = self.form
        given = self._given(args, kwargs)
        # On an identity, `power_state reset` is short for `power_state state=reset`.
        if on_identity and args and not (form.is_state or form.comes_last) and self._missing(given):
            given = self._given((None,) * len(form.leading) + args, kwargs)
        if missing := self._missing(given):
            raise SalternError(f"{missing[0]} is required")
        own = {
            name: arguments.check(given[name], parameter.annotation, name)
            for name, parameter in self._own.items()
            if name in given
        }
        names = {name: arguments.check(given.get(name), _Text, name) for name in self._levels}
        everything = arguments.check(given.get("all_hosts", False), bool, "all_hosts")
        everything = everything or own.get("get_all_hosts", False)
        if self._settings:
            grouped = {name: own.pop(name) for name in self._grouped if name in own}
            own["settings"] = self._settings(**grouped)

        label = None
        if self._name_is_label(names, everything or on_identity):
            label = names.pop(form.leading[0])
        filters: dict[str, str] = {}
        for name, value in names.items():
            if value is not None and filters.setdefault(self._levels[name], value) != value:
                raise SalternError(f"{form.leading[0]} and {name} name different objects")
        if not on_identity:
            self._check_reach(filters, everything)
        profile = arguments.check(given.get("profile"), _Text, "profile")
        named = bool(form.leading) and names.get(form.leading[0]) is not None
        return Request(
            Selection(
                form.kind, filters, profile, form.writes, form.optional, form.needs_vcenter, label
            ),
            own,
            form.kind == ROOT or (named and not form.many),
            given.get("service_instance"),
            own[self._required[0]] if form.kind == ROOT or form.comes_last else None,
        )

    def _given(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        try:
            bound = self.signature.bind_partial(*args, **kwargs).arguments
        except TypeError as error:
            raise SalternError(str(error)) from None
        return {name: value for name, value in bound.items() if value is not None}

    def _missing(self, given: dict[str, Any]) -> list[str]:
        return [name for name in self._required if name not in given]

    def _name_is_label(self, names: dict[str, _Text], implied: bool) -> bool:
        form = self.form
        if not form.is_state or form.leading[:1] != ("name",) or form.optional:
            return False
        others = [name for name, value in names.items() if value is not None and name != "name"]
        by_filter = form.kind == HOST and ("host_name" in others or (form.filters_win and others))
        return implied or bool(by_filter)

    def _check_reach(self, filters: dict[str, str], everything: bool) -> None:
        form = self.form
        if form.kind == HOST and not form.optional:
            if form.writes and not filters and not everything:
                raise SalternError(
                    "A write needs host_name, cluster_name or datacenter_name; "
                    "to change every host, pass all_hosts=True"
                )
        elif form.leading and not form.many and form.kind not in filters:
            raise SalternError(f"{form.leading[0]} is required")

    def _explain(self, rest: list[str]) -> str:
        form, noun = self.form, NOUNS[self.form.kind]
        if form.kind == ROOT:
            return "Runs on an ordinary minion or the parent; `profile` chooses the vCenter."
        text = f"On an identity the {noun} is implied. Elsewhere `profile` chooses the vCenter"
        if form.leading:
            text += f", and `{form.leading[0]}` names the {noun}"
        if rest:
            text += f"; filters: {', '.join(f'`{name}`' for name in rest)}"
        if "all_hosts" in self.signature.parameters:
            text += ". Without any, pass `all_hosts=True`"
        return text + "."


def _parameter(name: str, default: Any) -> Parameter:
    # Salt 3006 overlooks keyword-only parameters.
    return Parameter(name, Parameter.POSITIONAL_OR_KEYWORD, default=default)
