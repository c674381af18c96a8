"""What an identity may run. Anything else would act on the machine that the hub runs on."""

from collections.abc import Iterator, Mapping
from typing import Any

from saltern.platforms import STATUS, DeclarationError, Minion, refusal_message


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
        sys="argspec doc list_functions list_modules",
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
# The rendered states that these name or read are one file, which all identities overwrite.
SHARED_STATE_ARGUMENTS = ("cache", "cache_name", "localconfig")


def file_of(function: str) -> str:
    """The name of the file in which Salt keeps a harmless function."""
    module = function.partition(".")[0]
    return {"log": "logmod", "sys": "sysmod"}.get(module, module)


def refusal(minion: Minion, subject: str, declared: tuple[str, ...] | None = None) -> str | None:
    """Why an identity may not run something, or None. "any" does not speak for identities."""
    if named := [name for name in declared or () if name != "any"]:
        try:
            return minion.refusal(subject, named)
        except DeclarationError as error:
            # To one provider's identities, the platforms of another are unknown names.
            return f"{refusal_message(subject, named, minion.platform)}. {error}"
    return (
        f"{STATUS}: {subject} does not declare the platform {minion.platform}, "
        "and would act on the proxy's machine"
    )


def shell_conditions(low: Mapping[str, Any]) -> list[str]:
    """The arguments of a state that Salt would carry out on the machine itself."""
    found = [name for name in ("check_cmd", "creates") if name in low]
    found += [name for name in ("onlyif", "unless") if any(map(_is_command, _listed(low, name)))]
    if low["state"] == "module" and low.get("returner"):
        found.append("returner")
    return found


def functions_called(low: Mapping[str, Any]) -> Iterator[str]:
    """The execution functions that a state names in its conditions and slots, or runs."""
    for name in ("onlyif", "unless"):
        entries = _listed(low, name)
        yield from (str(entry["fun"]) for entry in entries if _is_call(entry))
    if low["state"] == "module":
        yield from [key.partition(":")[0] for key in low if "." in key] or [str(low["name"])]
    yield from _slots(low)


def _listed(low: Mapping[str, Any], name: str) -> list[Any]:
    value = low.get(name, [])
    return value if isinstance(value, list) else [value]


def _is_command(entry: object) -> bool:
    return isinstance(entry, str)


def _is_call(entry: object) -> bool:
    return isinstance(entry, Mapping) and "fun" in entry


def _slots(value: object) -> Iterator[str]:
    if isinstance(value, str) and value.startswith("__slot__:salt:"):
        yield value.split(":", 2)[2].partition("(")[0].strip()
    elif isinstance(value, Mapping | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _slots(item)
