"""What the `vmware_*` loader files import. It makes Salt functions and states of operations.

A loader file writes `def service_start(host: Target, service_name: str)`. The decorator drops the
first parameter, and adds the filters, `profile` and `all_hosts` to the signature and the docstring.

Salt runs those files on every minion. So this module, and what it imports, must load on Python 3.9
and on Windows, and the rest of the library is imported only when a function is called.
"""

# mypy: implicit-reexport
# ruff: noqa: F401
from __future__ import annotations

import functools
import importlib
import inspect
import os
import pkgutil
import sys
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from inspect import Parameter
from typing import TYPE_CHECKING, Any

from saltern.errors import SalternError
from saltern.vsphere import parameters
from saltern.vsphere.kinds import ANY, CLUSTER, DATACENTER, HOST, NOUNS, OBJECT_TYPES, ROOT, VM

Function = Callable[..., Any]
_FILTERS = {"datacenter_name": DATACENTER, "cluster_name": CLUSTER, "host_name": HOST}
_FILTERS_OF = {CLUSTER: ["datacenter_name"], **{kind: list(_FILTERS) for kind in (HOST, VM, ANY)}}
_ON_ANY = (
    "On an identity the object is implied. Elsewhere `profile` chooses the vCenter, and "
    "`datacenter_name`, `cluster_name` or `host_name` names the object. Or give an `object_type` "
    f"({', '.join(OBJECT_TYPES)}), with an `object_name` or for all that those filters select."
)
MODULES = {
    module.name: f"saltern.vsphere.{folder}.{module.name}"
    for folder in ("hosts", "jobs", "machines", "objects", "vcenter")
    for module in pkgutil.iter_modules([os.path.join(os.path.dirname(__file__), folder)])
}


class _LateModule:
    def __init__(self, name: str):
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("_"):
            raise AttributeError(attribute)
        if sys.version_info < (3, 10):  # noqa: UP036
            raise SalternError("The vSphere functions and states need Python 3.10 or later")
        return getattr(importlib.import_module(self._name), attribute)


if TYPE_CHECKING:
    from .hosts import (
        baseline,
        disks,
        facts,
        firewall,
        membership,
        modes,
        network,
        options,
        services,
        software,
        users,
        vmkernel,
    )
    from .jobs import calls, changes
    from .jobs.changes import Plan
    from .jobs.target import Target
    from .machines import adapters, boot, cloning, ovf, relocation, virtual_disks, vms
    from .objects import (
        clusters,
        containers,
        datastore_clusters,
        datastores,
        folders,
        pools,
        port_groups,
        rolling_maintenance,
        rules,
        switches,
    )
    from .vcenter import attributes, licenses, permissions, roles, storage_policies, tagging, tags
else:
    Plan = Target = Any
    globals().update({name: _LateModule(path) for name, path in MODULES.items()})


@dataclass
class SaltFunction:
    """An operation on one object of a `kind`, and how a call says which objects it is for."""

    operation: Function
    kind: str
    # Parameters that come first. The first names the object, and a second its datacenter.
    # For the vCenter itself, the first may name a host to log in to instead.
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
    # So many of the operation's own parameters stand before the leading ones.
    after: int = 0
    # For what lives in a datacenter. If none is named, the operation is given the whole vCenter.
    anywhere: bool = False
    # Is given each result and the arguments, in a thread that may use Salt's dunders.
    then: Callable[[Any, dict[str, Any]], object] | None = None
    # Takes the connection that saltext.vmware's own states pass in.
    service_instance: bool = False

    def __post_init__(self) -> None:
        self.own = dict(list(inspect.signature(self.operation).parameters.items())[1:])
        group = self.own.pop("settings", None)
        self.settings = group and getattr(parameters, group.annotation)
        self.own |= inspect.signature(self.settings).parameters if self.settings else {}
        self.required = tuple(name for name, own in self.own.items() if own.default is own.empty)
        # The kind of object that each of the other parameters names.
        first = HOST if self.kind == ROOT else self.kind
        self.levels = dict(zip(self.leading, (first, DATACENTER)))  # noqa: B905
        filters = ["datacenter_name"] if self.anywhere and not self.leading else []
        self._filters = [
            name
            for name in _FILTERS_OF.get(self.kind, filters)
            if name not in (*self.own, *self.leading)
            and (len(self.leading) < 2 or name != "datacenter_name")
        ]
        self.levels |= {name: _FILTERS[name] for name in self._filters}
        self.signature = self._signature()

    def _signature(self) -> inspect.Signature:
        # A state must take `name`.
        label = ["name"] if self.is_state and "name" not in (*self.own, *self.leading) else []
        own = list(self.own)
        chosen = ["object_type", "object_name"] if self.kind == ANY else []
        names = [*label, *own[: self.after], *self.leading, *own[self.after :], *chosen]
        defaults: dict[str, Any] = {}
        for name in (*names, *self._filters, "profile"):
            default = self.own[name].default if name in self.own else None
            # An identity leaves the leading names out, and no required parameter may follow them.
            may_be_required = all(other is Parameter.empty for other in defaults.values())
            defaults[name] = default if may_be_required or name not in self.required else None
        if self.writes and self.kind == HOST and not self.optional:
            defaults["all_hosts"] = False
        if self.service_instance:
            defaults["service_instance"] = None
        # Salt 3006 overlooks keyword-only parameters.
        kind = Parameter.POSITIONAL_OR_KEYWORD
        named = [Parameter(name, kind, default=default) for name, default in defaults.items()]
        # Without this, Salt ends the whole run at a misspelt argument, and reports no state.
        unknown = [Parameter("kwargs", Parameter.VAR_KEYWORD)] if self.is_state else []
        return inspect.Signature(named + unknown)

    def explanation(self) -> str:
        if self.kind == ROOT:
            return "Runs on an ordinary minion or the parent; `profile` chooses the vCenter."
        if self.kind == ANY:
            return textwrap.fill(_ON_ANY, 92)
        noun = NOUNS[self.kind]
        text = f"On an identity the {noun} is implied. Elsewhere `profile` chooses the vCenter"
        if self.leading:
            text += f", and `{self.leading[0]}` names the {noun}"
        if self._filters:
            text += f"; filters: {', '.join(f'`{name}`' for name in self._filters)}"
        if "all_hosts" in self.signature.parameters:
            text += ". Without any, pass `all_hosts=True`"
        return textwrap.fill(text + ".", 92)


class Decorators:
    """For one kind of object. Their options are the fields of `SaltFunction`.

    `dunders` returns the loader file's `__opts__`, `__pillar__`, `__grains__` and `__context__`.
    """

    def __init__(self, kind: str, dunders: Callable[[], tuple[Any, Any, Any, Any]]):
        self._kind, self._dunders = kind, dunders
        self.write = functools.partial(self.read, writes=True)
        # The operation of a state returns a `Plan`.
        self.state = functools.partial(self.write, is_state=True)

    def of(self, kind: str) -> Decorators:
        return Decorators(kind, self._dunders)

    def read(self, *leading: str, **options: Any) -> Callable[[Function], Function]:
        def decorate(operation: Function) -> Function:
            public = SaltFunction(operation, self._kind, leading, **options)
            # Salt reads the signature of the innermost function.
            operation.__signature__ = public.signature  # type: ignore[attr-defined]
            operation.__doc__ = f"{inspect.getdoc(operation)}\n\n{public.explanation()}"

            @functools.wraps(operation)
            def function(*args: Any, **kwargs: Any) -> Any:
                run = calls.run_state if public.is_state else calls.run_function
                return run(public, calls.Caller(*self._dunders()), args, kwargs)

            return function

        return decorate
