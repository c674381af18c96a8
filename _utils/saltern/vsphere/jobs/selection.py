"""Which objects a call is about: an identity's own, or those that the filters select."""

import contextlib
from collections.abc import Mapping
from typing import Any

from saltern.errors import SalternError
from saltern.vsphere import inventory
from saltern.vsphere.client import config, session
from saltern.vsphere.client.wire import Ref
from saltern.vsphere.jobs.batch import Batch, parse_handle
from saltern.vsphere.jobs.invocation import Invocation
from saltern.vsphere.jobs.target import Target
from saltern.vsphere.kinds import ANY, HOST, NOUNS, ROOT

# What every ESXi host calls itself.
_SELF = Ref(HOST, "ha-host")


def profile_of(
    wanted: Invocation, opts: Mapping[str, Any], pillar: Mapping[str, Any]
) -> config.Profile:
    """On our proxy the default is the proxy's own login."""
    name = _profile_at(wanted.address, opts, pillar) if wanted.address else wanted.profile
    block = opts.get("proxy")
    if isinstance(block, Mapping) and block.get("proxytype") == "vsphere":
        own = config.of_proxy(block, opts, pillar)
        if name in (None, own.name):
            return own
    return config.profile(opts, pillar, name)


def on_minion(
    wanted: Invocation, opts: Mapping[str, Any], pillar: Mapping[str, Any]
) -> list[Target]:
    profile = profile_of(wanted, opts, pillar)
    kind, optional = wanted.kind, wanted.function.optional
    if hosts := _direct_hosts(wanted, profile):
        sessions = {host: session.of(profile.direct_login(host), opts) for host in hosts}
        return [Target(Batch(own, profile), _SELF, host) for host, own in sessions.items()]
    is_direct = kind == ROOT and HOST in wanted.filters
    login = profile.direct_login(wanted.filters[HOST]) if is_direct else profile.login()
    batch = Batch(session.of(login, opts), profile)
    if kind == ROOT:
        return [Target(batch, batch.session.root, batch.session.login.host)]
    tree = batch.inventory(kind)
    nodes = tree.select(kind, wanted.filters, optional=optional)
    must_match = (wanted.filters or wanted.function.writes) and not optional
    if not nodes and wanted.function.kind in (HOST, ANY) and must_match:
        raise SalternError(f"There is no {NOUNS[kind]}{inventory.describe(wanted.filters)}")
    if wanted.label is not None and tree.named(kind, wanted.label):
        nodes = [node for node in nodes if node.is_called(wanted.label)]
        if not nodes:
            raise SalternError(
                f"The state's name is {wanted.label!r}, but its filters leave that out"
            )
    batch.add(node.ref for node in nodes)
    return [Target(batch, node.ref, node.name) for node in nodes]


def on_identity(wanted: Invocation, batch: Batch, handle: str, name: str) -> Target:
    uuid, ref = parse_handle(handle)
    if ref.type != (kind := wanted.kind):
        raise SalternError(f"this is for a {NOUNS[kind]}, not for a {NOUNS[ref.type]}")
    if wanted.profile not in (None, batch.profile.name):
        raise SalternError(
            f"an identity reaches only its own vCenter, and not the profile {wanted.profile!r}"
        )
    return Target(batch, ref, name, uuid)


def confine(target: Target, wanted: Invocation) -> None:
    """Refuse a call on an identity that is meant for another object."""
    kind, filters = target.ref.type, wanted.filters
    label = None if wanted.label == target.name else wanted.label
    if label is None and filters in ({}, {kind: target.name}):
        return
    tree, node = target.locate()
    checks = list(filters.items())
    if label is not None and tree.named(kind, label):
        checks.append((kind, label))
    for level, name in checks:
        if not tree.matches(node, {level: name}):
            raise SalternError(
                f"an identity acts only on itself, and this call is for {NOUNS[level]} {name!r}"
            )


def _direct_hosts(wanted: Invocation, profile: config.Profile) -> list[str]:
    if wanted.function.kind != HOST or wanted.filters.keys() - {HOST}:
        return []
    if profile.has_login and (wanted.function.needs_vcenter or HOST not in wanted.filters):
        return []
    known, name = profile.direct_hosts(), wanted.filters.get(HOST)
    if name is None:
        return known
    if name.lower() not in known and not profile.has_login:
        raise SalternError(f"{profile.where}:esxi_host has no {name!r}, but: {', '.join(known)}")
    return [name] if name.lower() in known else []


def _profile_at(address: str, opts: Mapping[str, Any], pillar: Mapping[str, Any]) -> str:
    """The name of the profile that logs in at `host:port`."""
    for name, profile in config.profiles(opts, pillar).items():
        with contextlib.suppress(SalternError):
            login = profile.login()
            if address.lower() == f"{login.host}:{login.port}":
                return name
    raise SalternError(f"No vSphere profile is for {address}")
