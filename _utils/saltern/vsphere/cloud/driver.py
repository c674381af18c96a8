"""One cloud provider at work. salt-cloud runs on the master, so it accepts keys by itself."""

import contextlib
import functools
import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import salt.config

from saltern.compat import minions
from saltern.compat.master import cloud
from saltern.errors import SalternError
from saltern.identities.master.natives import Natives
from saltern.identities.vouching import Master
from saltern.vsphere import arguments, inventory
from saltern.vsphere.client import config, session
from saltern.vsphere.cloud import nodes, settings
from saltern.vsphere.jobs import changes
from saltern.vsphere.jobs.batch import Batch
from saltern.vsphere.jobs.target import Target
from saltern.vsphere.kinds import VM
from saltern.vsphere.machines import cloning, natives, placement, vms
from saltern.vsphere.parameters import CloneSettings

_ADDRESS = "guest.ipAddress"
# Each action's word for `vms.plan_power`, and its answer.
_POWER = {
    "start": ("powered-on", "powered on"),
    "stop": ("powered-off", "powered off"),
    "shutdown": ("shutdown", "powered off"),
    "suspend": ("suspend", "suspended"),
}


class Driver:
    def __init__(self, opts: Mapping[str, Any], name: str):
        """`name` is salt-cloud's `alias:driver`."""
        alias, driver = name.split(":")
        self._opts, self._provider = opts, opts["providers"][alias][driver]
        self._parent = arguments.check(self._provider.get("parent") or "", str, f"{alias}:parent")
        profile = self._login(alias)
        self.session = session.of(profile.login(), opts)
        self._vcenter = Target(Batch(self.session, profile), self.session.root, alias)
        self._vcenter.master = Master(self._parent, self._settle)

    def create(self, vm: Mapping[str, Any], announce: Callable[[str], object]) -> nodes.Node:
        name = arguments.check(vm["name"], str, "name")
        clone = self._like_source(settings.clone_settings(vm, self._provider, self._opts))
        making, *deploying = cloning.plan(self._vcenter, name, clone, may_exist=False)
        announce("requesting")
        made = making.make()
        assert isinstance(made, Target)
        if deploying:
            announce("deploying")
            changes.apply(deploying)
        elif clone.power_on:
            announce("waiting_for_ip")
            # As with Salt's driver, a VM without an address is no failure.
            with contextlib.suppress(SalternError):
                made.wait_until(lambda: made.get(_ADDRESS), "an address", clone.deploy_timeout)
        return nodes.one(self.session, made.ref)

    def destroy(self, name: str) -> bool:
        """Return whether its minion's key has gone with it."""
        plan = cloning.plan_removal(self.find(name), force=True)
        changes.apply(plan)
        return any("minion" in change.new for change in plan)

    def accept_key(self, name: str) -> str:
        vm = self.find(name)
        if not (minion := natives.claimed_id(vm)):
            raise SalternError("it was not made with deploy, or is a clone of one that was")
        plan = natives.plan_for_existing(vm, minion, 0, runs=True)
        return f"{minion} is {'now' if changes.apply(plan) else 'already'} accepted"

    def power(self, name: str, action: str) -> str:
        state, answer = _POWER[action]
        return (
            answer if changes.apply(vms.plan_power(self.find(name), state)) else f"already {answer}"
        )

    def reset(self, name: str, soft: bool) -> str:
        self.find(name).write("RebootGuest" if soft else "ResetVM_Task")
        return "reset"

    def find(self, name: str) -> Target:
        node = self._vcenter.batch.inventory(VM).one(VM, name)
        return self._vcenter.other(node.ref, node.name)

    def _like_source(self, clone: CloneSettings) -> CloneSettings:
        """Where the profile does not say, Salt's driver puts a clone beside its source."""
        is_placed = clone.host_name or clone.cluster_name or clone.resource_pool
        datacenter = placement.find(self._vcenter, clone).datacenter.ref.id if is_placed else None
        source = placement.source(
            self._vcenter, clone.template_name, datacenter or clone.datacenter_name
        )
        if not is_placed:
            if not (pool := self._vcenter.other(source.ref, source.name).get("resourcePool")):
                raise SalternError("To clone a template, give cluster, host or resourcepool")
            clone = replace(clone, resource_pool=pool.id)
        tree, folder = self._vcenter.batch.inventory(VM), source.values.get("parent")
        is_near = tree.matches(source, inventory.given(datacenter=datacenter))
        if folder and is_near and not (clone.folder or clone.datacenter_name):
            clone = replace(clone, folder=folder.id)
        return clone

    def _login(self, alias: str) -> config.Profile:
        own = {key: self._provider[key] for key in settings.LOGIN if key in self._provider}
        name = self._provider.get("profile")
        if own.keys() & {"url", "user", "password"}:
            if name is not None:
                raise SalternError(f"{alias} has both a profile and a login of its own; keep one")
            return config.Profile(alias, f"the cloud provider {alias}", own)
        pillar = self._parents_pillar() if self._parent else {}
        if name is None and pillar.get("proxy", {}).get("proxytype") == "vsphere":
            named = config.of_proxy(pillar["proxy"], self._opts, pillar)
        elif config.profiles(self._opts, pillar):
            named = config.profile(self._opts, pillar, None if name is None else str(name))
        else:
            raise SalternError(
                f"The cloud provider {alias} has no login. Give it url, user and password; or a "
                "parent whose pillar has one; or a profile of saltext.vmware in salt-cloud's config"
            )
        return replace(named, settings={**named.settings, **own})

    def _parents_pillar(self) -> dict[str, Any]:
        grains = minions.grains_reader(self._master)(self._parent) or {"id": self._parent}
        pillar = cloud.pillar_of(self._master, self._parent, grains)
        if "_errors" in pillar:
            raise SalternError(f"The pillar of {self._parent} does not compile")
        return pillar

    @functools.cached_property
    def _master(self) -> dict[str, Any]:
        """salt-cloud's own options have another `cachedir`."""
        folder = os.path.dirname(self._opts["conf_file"])
        return salt.config.master_config(
            os.path.join(folder, self._opts.get("master_config") or "master")
        )

    def _settle(self, act: str, minion: str, vm: str, key: str | None) -> bool:
        if not os.path.exists(os.path.join(self._master["pki_dir"], "master.pub")):
            raise SalternError(
                "Only on the master can salt-cloud accept a key. Elsewhere, set deploy: False"
            )
        try:
            return Natives(self._master).settle(self._parent, act, minion, vm, key)
        except OSError as error:
            raise SalternError(f"The master's keys are out of reach: {error}") from None
