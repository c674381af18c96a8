"""Refresh and status, as the runner, the engine and the state all call them.

This is where the deployment meets the other areas.
"""

import dataclasses
import functools
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import salt.config
import salt.utils.data

from saltern.common import config_files, disk
from saltern.common.options import option
from saltern.compat import minions, probes
from saltern.deploy import code, exposure, webhook
from saltern.deploy import refresh as deploy
from saltern.deploy import status as health
from saltern.deploy.ledger import Ledger
from saltern.deploy.site import Site
from saltern.errors import SalternError
from saltern.identities.master.keys import Keys
from saltern.pillar import reclass
from saltern.review import gate


def refresh(opts: Mapping[str, Any], *, force: bool = False, test: bool = False) -> dict[str, Any]:
    """Make the environments follow the remote. Return what happened, leaving out what did not."""
    site = Site.of(opts)
    try:
        with deploy.exclusively(site):
            report = deploy.preview(opts) if test else deploy.refresh(opts, _hooks(opts, force))
    except (SalternError, OSError) as error:
        report = deploy.Report(error=str(error))
    facts = {key: value for key, value in dataclasses.asdict(report).items() if value}
    return {"result": not report.failed, "changes": {}, **facts}


def refresh_as_master(conf_file: str, force: bool, test: bool) -> dict[str, Any]:
    """In a fresh process: become the master's user, then refresh.

    One release calls this in another's library, so the arguments must stay as they are.
    """
    opts = salt.config.master_config(conf_file)
    code.become_masters_user(opts)
    return refresh(opts, force=force, test=test)


def status(opts: Mapping[str, Any]) -> dict[str, Any]:
    """Each environment, the branches that have none, and whatever is unhealthy."""
    site = Site.of(opts)
    ledger = Ledger.load(site)
    problems = [*health.problems(opts, site, ledger), *_exposed(opts), *probes.failures()]
    return {
        "healthy": not problems,
        "problems": problems,
        "environments": health.environments(site, ledger),
        "skipped": ledger.skipped,
        "identities": {parent: len(ids) for parent, ids in Keys(opts).owned().items()},
        "last_fetch": ledger.fetched and f"{health.age(ledger.fetched)} ago",
    }


def attend(opts: Mapping[str, Any]) -> None:
    """For as long as the master runs: say which code it runs, and refresh on each webhook call."""
    site, pushed = Site.of(opts), threading.Event()
    with code.marked_running(site, opts):
        # With the last trusted parent goes the engine that would revoke its identities.
        Keys(opts).prune()
        if config := option(opts, "webhook"):
            webhook.listen(config, pushed.set)
        # The refresh that asked for this restart left the minions' pillar to be refreshed after it.
        if Ledger.load(site).stale_pillar:
            threading.Timer(deploy.RECONNECT_SECONDS, pushed.set).start()
        while pushed.wait():
            pushed.clear()
            refresh(opts)


def _hooks(opts: Mapping[str, Any], force: bool) -> deploy.Hooks:
    is_gated = option(opts, "gate", True) and not force
    return deploy.Hooks(
        gate=functools.partial(gate.objection, opts) if is_gated else None,
        states_feed_pillar=functools.cache(lambda: bool(_exposed(opts))),
        after_switch=lambda: _write_nodegroups(opts),
    )


def _write_nodegroups(opts: Mapping[str, Any]) -> None:
    """Offer reclass's classes as nodegroups. `salt -N` reads the config on every call."""
    file = Site.of(opts).config / "nodegroups.conf"
    if groups := reclass.nodegroups(opts, minions.accepted(opts)):
        # Salt lets an included file replace these, and the administrator's own must win.
        for source in config_files.files_of(Path(opts["conf_file"]).parent, "master"):
            own = config_files.read_file(source).get("nodegroups") or {}
            groups |= salt.utils.data.repack_dictlist(own) if isinstance(own, list) else own
        disk.write_if_changed(file, config_files.render({"nodegroups": groups}), 0o644)
    else:
        file.unlink(missing_ok=True)


def _exposed(opts: Mapping[str, Any]) -> list[str]:
    try:
        return exposure.exposed(opts, map(Path, reclass.folders(opts)))
    except SalternError as error:
        return [str(error), *exposure.exposed(opts)]
