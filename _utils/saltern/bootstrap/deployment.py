"""The states that deploy on a master. They work whether or not its daemon is running."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from saltern import master
from saltern.bootstrap import config_check, failure, outcome
from saltern.common import config_files, isolated
from saltern.deploy import code
from saltern.deploy.site import BASE, Site
from saltern.errors import SalternError


def require_sources(conf_file: Path, options: Mapping[str, Any]) -> None:
    """Raise if a master with this config would go without an ext_pillar or its master_tops."""
    site = Site.of(options)
    selected = code.selected(site)
    if selected and (lost := code.lost_with(site.code / selected, str(conf_file))):
        raise SalternError(f"{' and '.join(lost)} would not load")


def deployed(name: str, options: Mapping[str, Any], *, test: bool) -> dict[str, Any]:
    """The first refresh, with options that are not in force yet."""
    site = Site.of(options)
    if BASE in site.deployed() and code.selected(site):
        return outcome(name, "base is deployed")
    if test:
        return outcome(name, "base would be deployed", {BASE: "deployed"}, test=True)
    try:
        with config_check.checked(Path(name), options) as conf_file:
            return refreshed(name, conf_file, force=False, test=False)
    except SalternError as error:
        return failure(name, f"The new config is refused: {error}")


def refreshed(name: str, conf_file: Path, *, force: bool, test: bool) -> dict[str, Any]:
    """Refresh as the master's user, on the master's code if it has any."""
    site = Site.of(config_files.read(conf_file.parent, "master"))
    selected = code.selected(site)
    library = site.code / selected / "_utils" if selected else isolated.LIBRARY
    try:
        report = isolated.call(
            master.refresh_as_master, str(conf_file), force, test, library=library
        )
    except SalternError as error:
        return failure(name, str(error))
    notes = [
        f"{env}: {verb}: {reason}"
        for verb in ("refused", "skipped")
        for env, reason in report.get(verb, {}).items()
    ]
    if not report["result"]:
        comment = "\n".join(filter(None, [report.get("error"), *notes]))
        return {**failure(name, comment), "changes": report["changes"]}
    comment = "The remote has moved" if report["changes"] else "Every environment is up to date"
    result = outcome(name, comment, report["changes"], test=test)
    return {**result, "warnings": notes} if notes else result
