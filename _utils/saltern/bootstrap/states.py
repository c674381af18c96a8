"""The states that build a master or a minion, as functions from what is wanted to an outcome."""

import os
import subprocess
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from saltern import master
from saltern.bootstrap import config_check
from saltern.common import config_files, isolated
from saltern.deploy import code
from saltern.deploy.site import BASE, Site
from saltern.errors import SalternError

# A service that restarts inside a job loses the job's return. So a detached shell waits for the
# job's process to end (at most an hour: without `multiprocessing` that is the daemon itself).
AFTER_THE_JOB = """
job=$1; shift; n=0
while kill -0 "$job" && [ "$((n += 1))" -lt 3600 ]; do sleep 1; done
sleep 2; exec "$@"
"""


def outcome(name: str, comment: str, changes: Any = None, *, test: bool = False) -> dict[str, Any]:
    result = None if test and changes else True
    return {"name": name, "result": result, "changes": changes or {}, "comment": comment}


def failure(name: str, comment: str) -> dict[str, Any]:
    return {**outcome(name, comment), "result": False}


def config(
    name: str, options: Mapping[str, Any], write: Callable[[str], dict[str, Any]], *, test: bool
) -> dict[str, Any]:
    """Check the options, then let `write`, which is `file.managed`, put their text in place."""
    path = Path(name)
    old = config_files.read_file(path)
    keys = [key for key in {**old, **options} if old.get(key, ...) != options.get(key, ...)]
    # In a dry run, the package that brings the user may be yet to come.
    if keys and not (test and not config_check.user_exists(options.get("user", "root"))):
        try:
            config_check.check(path, options)
        except SalternError as error:
            return failure(name, f"{name} stays as it is. The new config is refused: {error}")
    result = write(config_files.render(options))
    if result["changes"] and keys:
        result["changes"] = {"options": sorted(map(str, keys))}
    if rivals := _rival_roots(path):
        result.setdefault("warnings", []).extend(rivals)
    return result


def _rival_roots(path: Path) -> list[str]:
    if config_check.daemon_of(path) != "master":
        return []
    return [
        f"{other} sets {kind} too, which clashes with roots.conf: move it to salt:master:config"
        for other in config_files.files_of(path.parent.parent, "master")
        if other not in (path, path.with_name("roots.conf"))
        for kind in ("file_roots", "pillar_roots")
        if kind in config_files.read_file(other)
    ]


def deployed(name: str, options: Mapping[str, Any], *, test: bool) -> dict[str, Any]:
    """The first refresh, with options that are not in force yet."""
    site = Site.of(options)
    if BASE in site.deployed() and code.selected(site):
        return outcome(name, "base is deployed")
    if test:
        return outcome(name, "base would be deployed", {BASE: "deployed"}, test=True)
    try:
        config_check.check(Path(name), options)
    except SalternError as error:
        return failure(name, f"The new config is refused: {error}")
    with config_check.candidate(Path(name), options) as conf_file:
        return refreshed(name, conf_file, force=False, test=False)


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


def after_the_run(name: str, action: str, control: str, *, test: bool) -> dict[str, Any]:
    """Restart or stop a running service once this job has returned."""
    verb = {"restart": "try-restart", "stop": "stop"}[action]
    try:
        asked = subprocess.run([control, "is-active", name], capture_output=True, check=False)
    except OSError as error:
        return failure(name, f"cannot run {control}: {error.strerror}")
    if asked.returncode:
        return outcome(name, f"{name} is not running")
    if not test:
        subprocess.Popen(
            ["sh", "-c", AFTER_THE_JOB, "sh", str(os.getpid()), control, verb, name],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
    comment = f"{name} {'would' if test else 'will'} {action} when this run has returned"
    return outcome(name, comment, {name: action}, test=test)
