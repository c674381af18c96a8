"""The `state` functions of salt-ssh, which would run a branch's states on base's pillar."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import salt.client.ssh.wrapper.state as theirs

from saltern.compat.probes import mentions, probe


@probe("salt-ssh pillar", "salt-ssh refuses to run states from a side branch")
def compiles_again() -> bool:
    """Salt drops the pillar that it began with if a call names another `pillarenv`."""
    return mentions(theirs._get_initial_pillar, "pillarenv") and all(
        mentions(function, "_get_initial_pillar", "__pillar__")
        for function in (theirs.sls, theirs.highstate)
    )


def install(module: dict[str, Any]) -> None:
    """Fill a wrapper module's globals with Salt's own, and make `saltenv` choose the pillar."""
    spec: Any = theirs.__spec__
    exec(spec.loader.get_code(spec.name), module)
    for name, function in list(module.items()):
        if inspect.isfunction(function) and mentions(function, "get_sls_opts"):
            module[name] = _with_its_pillar(function, module)


def _with_its_pillar(function: Callable[..., Any], module: dict[str, Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        given = inspect.signature(function).bind_partial(*args, **kwargs).arguments | kwargs
        opts = module["__opts__"]
        env = given.get("pillarenv") or opts.get("pillarenv") or given.get("saltenv")
        if env and str(env) != (opts.get("pillarenv") or "base"):
            compiles_again.require()
            kwargs["pillarenv"] = str(env)
            # Salt merges the new pillar over the first, and would keep what the branch removed.
            module["__pillar__"].clear()
            opts["pillar"] = {}
        return function(*args, **kwargs)

    return call
