"""What an identity may run. Anything else would act on the machine that the hub runs on."""

import functools
import sys
from collections.abc import Callable, Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Any

from saltern import platforms
from saltern.errors import SalternError
from saltern.identities.provider import StockModules
from saltern.platforms import Minion


def _named(**modules: str) -> frozenset[str]:
    return frozenset(
        f"{module}.{name}" for module, names in modules.items() for name in names.split()
    )


HARMLESS = {
    "module": _named(
        config="get items merge option",
        cp="list_master list_master_dirs list_states",
        defaults="deepcopy merge update",
        event="fire_master send",
        grains="equals filter_by get has_value item items ls",
        log="critical debug error info warning",
        match="compound filter_by glob grain grain_pcre list pcre pillar pillar_pcre search_by",
        mine="delete flush get send update valid",
        pillar="data fetch filter_by get item items keys ls obfuscate raw",
        saltern="platforms",
        saltutil="find_job is_running kill_all_jobs kill_job running term_all_jobs term_job "
        "pillar_refresh refresh_grains refresh_modules refresh_pillar "
        "sync_all sync_engines sync_grains sync_modules sync_proxymodules sync_renderers "
        "sync_states sync_utils",
        slsutil="banner boolstr deserialize dir_exists file_exists findup merge merge_all "
        "serialize update",
        state="apply high highstate id_exists low running show_highstate show_low_sls "
        "show_lowstate show_sls show_state_usage show_states show_top single sls sls_exists sls_id "
        "template_str test top",
        sys="argspec doc list_functions list_modules list_state_functions list_state_modules "
        "state_argspec state_doc",
        test="arg arg_clean echo exception false ping retcode sleep true version",
    ),
    "state": _named(
        event="send wait",
        module="run wait",
        saltern="refused",
        test="check_pillar configurable_test_state fail_with_changes fail_without_changes nop "
        "show_notification succeed_with_changes succeed_without_changes",
    ),
}


def blackout(name: str, grains: Mapping[str, Any], pillar: Mapping[str, Any] | None) -> str | None:
    """Why Salt's `minion_blackout` forbids a job, or None."""
    for source in (pillar or {}, grains):
        allowed = source.get("minion_blackout_whitelist") or ()
        allowed = [allowed] if isinstance(allowed, str) else allowed
        if source.get("minion_blackout") and name not in ("saltutil.refresh_pillar", *allowed):
            return (
                "Minion in blackout mode. Set minion_blackout to False in its pillar, and run "
                "saltutil.refresh_pillar."
            )
    return None


def function_refusal(kind: str, name: str, function: Any, *minion_data: Any) -> str | None:
    """Judge what is not harmless, by the identity's grains, options and pillar."""
    minion, declared = Minion(*minion_data), platforms.declared_by(function)
    if function and declared is None and ".ext." in function.__module__:
        declared = minion.assigned(kind, name)
    return _refusal(minion, name, declared)


def state_refusal(
    low: Mapping[str, Any], grains: Any, judge: Callable[[str], str | None]
) -> str | None:
    """Judge a state by what its arguments make Salt do. `judge` is for the functions they name."""
    # Salt would carry these out on the machine itself.
    shell = [name for name in ("check_cmd", "creates") if name in low]
    shell += [name for name, entry in _conditions(low) if isinstance(entry, str)]
    calls = [str(e["fun"]) for _, e in _conditions(low) if isinstance(e, Mapping) and "fun" in e]
    if low["state"] == "module":
        shell += ["returner"] if low.get("returner") else []
        calls += [key.partition(":")[0] for key in low if "." in key] or [str(low["name"])]
    if shell:
        return _refusal(Minion(grains), f"this state's {shell[0]}")
    return next(filter(None, map(judge, [*calls, *_slots(low)])), None)


def check_run_arguments(arguments: Mapping[str, Any]) -> None:
    # The rendered states that these name or read are one file, which all identities overwrite.
    if shared := [name for name in ("cache", "cache_name", "localconfig") if arguments.get(name)]:
        raise SalternError(f"An identity cannot run states with {shared[0]}")


def failing_cleanly(name: str, state: Callable[..., Any]) -> Callable[..., Any]:
    """A state that meets a refusal on its way fails with that, and not with a traceback."""

    @functools.wraps(state)
    def run(*args: Any, **kwargs: Any) -> Any:
        try:
            return state(*args, **kwargs)
        except platforms.InvalidPlatform as error:
            return refuser("state", str(error))(*args, **kwargs)

    return state if ".mod_" in name else run


def check_stock_arguments(stock: StockModules, name: str, arguments: Mapping[str, Any]) -> None:
    refused = (*stock.refused_arguments, *stock.supplied_arguments)
    for key, value in arguments.items():
        if not value:
            continue
        if any(fnmatchcase(key, pattern) for pattern in refused):
            raise SalternError(
                f"An identity cannot run {name} with {key}, "
                "which would use the parent's machine or another connection"
            )
        files = value if isinstance(value, list | tuple) else [value]
        if any(fnmatchcase(key, pattern) for pattern in stock.file_arguments) and not all(
            str(file).startswith("salt://") for file in files
        ):
            raise SalternError(f"On an identity, the {key} of {name} must begin with salt://")


def install_advice(packages: str) -> str:
    """A sentence to add to an error about something that is missing."""
    command = f"{sys.executable} -m pip install {packages}"
    return f" If a package is missing, run `{command}` and restart the parent." if packages else ""


def refuser(kind: str, message: str) -> Callable[..., Any]:
    """What stands in for a refused function."""

    def refuse(*args: Any, **kwargs: Any) -> Any:
        if kind == "state":
            return platforms.refused_state(kwargs.get("name", args[0] if args else None), message)
        raise platforms.InvalidPlatform(message)

    return refuse


def _refusal(minion: Minion, subject: str, declared: tuple[str, ...] | None = None) -> str | None:
    """Why an identity may not run something, or None. "any" does not speak for identities."""
    if named := [name for name in declared or () if name != "any"]:
        try:
            return minion.refusal(subject, named)
        except platforms.DeclarationError as error:
            # To one provider's identities, the platforms of another are unknown names.
            return f"{platforms.refusal_message(subject, named, minion.platform)}. {error}"
    return (
        f"{platforms.STATUS}: {subject} does not declare the platform {minion.platform}, "
        "and would act on the proxy's machine"
    )


def _conditions(low: Mapping[str, Any]) -> Iterator[tuple[str, object]]:
    for name in ("onlyif", "unless"):
        value = low.get(name, [])
        yield from ((name, entry) for entry in (value if isinstance(value, list) else [value]))


def _slots(value: object) -> Iterator[str]:
    if isinstance(value, str) and value.startswith("__slot__:salt:"):
        yield value.split(":", 2)[2].partition("(")[0].strip()
    elif isinstance(value, Mapping | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _slots(item)
