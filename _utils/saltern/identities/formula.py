"""What `states/identities` needs: the engines and packages for the providers in pillar."""

from collections.abc import Mapping
from typing import Any

from saltern.compat.versions import plain
from saltern.errors import SalternError
from saltern.identities import control
from saltern.identities.settings import PILLAR_KEY, entries

__all__ = ["PILLAR_KEY", "plan", "refreshed"]


def plan(providers: Any, needs: Mapping[str, Any], engines: Any, family: str) -> dict[str, Any]:
    """The minion's `engines`, and its `pip` and `pkg` packages. No login is in any of them."""
    providers, engines = plain(providers) or {}, plain(engines) or []
    if not isinstance(providers, Mapping):
        raise SalternError(f"Pillar {PILLAR_KEY} must map names to the settings of providers")
    if isinstance(engines, Mapping):
        engines = [{name: options} for name, options in engines.items()]
    pip, pkg = [], []
    for name, block in providers.items():
        if ":" in str(name) or not isinstance(block, Mapping) or not block.get("proxytype"):
            raise SalternError(f"{PILLAR_KEY}:{name} needs a proxytype, and a name without ':'")
        own = needs.get(str(block["proxytype"]), {})
        pip += own.get("pip", [])
        pkg += [package for system, package in own.get("pkg", {}).items() if system == family]
        engines.append({"identities": {"pillar": f"{PILLAR_KEY}:{name}"}})
    return {"engines": engines, "pip": sorted({*pip}), "pkg": sorted({*pkg})}


def refreshed(name: str, opts: Mapping[str, Any], providers: Any) -> dict[str, Any]:
    """A state's return for having the running hubs read their settings and discover."""
    ret: dict[str, Any] = {"name": name, "result": True, "changes": {}}
    running = [one.name for one in entries(opts) if one.name in map(str, providers or ())]
    if opts["test"] or not running:
        return ret | {"comment": "No hub was asked to discover"}
    errors = []
    for provider in running:
        try:
            report = control.ask(opts, "saltutil.refresh_identities", provider, confirm=False)
        except SalternError as error:
            report = {"errors": {"refresh": error}}
        errors += [f"{provider}: {step}: {why}" for step, why in report.get("errors", {}).items()]
        if changes := {key: report[key] for key in ("added", "removed") if report.get(key)}:
            ret["changes"][provider] = changes
    return ret | {"result": not errors, "comment": "\n".join(errors) or "The hubs have discovered"}
