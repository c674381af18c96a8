"""Refresh and status, as the runner, the engine and the state all call them.

The other areas lean on Salt, so each is imported where it is used. One that does not import then
costs only its own part, and the master can still deploy the fix.
"""

import contextlib
import dataclasses
import functools
import hashlib
import logging
import threading
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import salt.config
import salt.utils.data

from saltern.common import config_files, disk
from saltern.common.options import option
from saltern.deploy import code, webhook
from saltern.deploy import refresh as deploy
from saltern.deploy import status as health
from saltern.deploy.checks import exposure
from saltern.deploy.ledger import Ledger
from saltern.deploy.past import hold, rollback
from saltern.deploy.site import BASE, Site

# How often a running master looks for damage to its store.
WATCH_SECONDS = 10


def refresh(opts: Mapping[str, Any], *, force: bool = False, test: bool = False) -> dict[str, Any]:
    """Make the environments follow the remote. Return what happened, leaving out what did not."""
    return _outcome(deploy.refresh(opts, _hooks(opts), force=force, test=test))


def roll_back(
    opts: Mapping[str, Any], commit: str | None, reason: str, *, test: bool = False
) -> dict[str, Any]:
    """Serve an earlier commit as base, and hold it there."""
    report = rollback.roll_back(opts, _hooks(opts), commit, reason, test=test)
    others = f"on each other master, run: salt-run saltern.rollback {report.held}"
    return {**_outcome(report), "other_masters": others}


def resume(opts: Mapping[str, Any]) -> dict[str, Any]:
    """Let base follow the remote again."""
    was_held = rollback.release(Site.of(opts))
    others = "on each other master, run: salt-run saltern.resume"
    return {**refresh(opts), "resumed": was_held, "other_masters": others}


def _hooks(opts: Mapping[str, Any]) -> deploy.Hooks:
    return deploy.Hooks(
        gate=functools.partial(_gate, opts) if option(opts, "gate", True) else None,
        minions_digest=functools.cache(lambda: _minions_digest(opts)),
        states_feed_pillar=functools.cache(lambda: bool(_exposed(opts))),
        after_switch=lambda: _write_nodegroups(opts),
        commits_in_runs=lambda: _commits_in_runs(opts),
    )


def _outcome(report: deploy.Report) -> dict[str, Any]:
    facts = {key: value for key, value in dataclasses.asdict(report).items() if value}
    # A broken side branch is its author's problem; it does not fail everyone's refresh.
    return {"result": not report.error and BASE not in report.refused, "changes": {}, **facts}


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
    problems, identities = _exposed(opts), {}
    with _telling(problems.append, "the deployment cannot be checked"):
        problems += health.problems(opts, site, ledger)
    with _telling(problems.append, "Salt cannot be probed"):
        from saltern.compat import probes

        problems += probes.failures()
    with _telling(problems.append, "the pinned minions cannot be found"):
        from saltern.compat import minions

        grains = minions.grains_reader(opts)
        pins = {each: (grains(each) or {}).get("pillarenv") for each in minions.accepted(opts)}
        problems += health.stranded(opts, site, pins)
    with _telling(problems.append, "the identities cannot be counted"):
        from saltern.identities.master.keys import Keys

        identities = {parent: len(ids) for parent, ids in Keys(opts).owned().items()}
    return {
        "healthy": not problems,
        "problems": problems,
        "environments": health.environments(site, ledger),
        "held": held.commit if (held := hold.read(site)) else None,
        "skipped": ledger.skipped,
        "identities": identities,
        "last_fetch": ledger.fetched and f"{health.age(ledger.fetched)} ago",
    }


def attend(opts: Mapping[str, Any]) -> None:
    """While the master runs: say which code, record highstates, refresh on a webhook or damage."""
    site, pushed = Site.of(opts), threading.Event()
    log = logging.getLogger(__name__).error
    with contextlib.ExitStack() as marks:
        marks.enter_context(code.marked_running(site, opts))
        with _telling(log, "highstates cannot be recorded"):
            from saltern.fleet import recorder

            recorder.start(opts)
        with _telling(log, "identities cannot be revoked"):
            from saltern.identities.master.keys import Keys

            # With the last trusted parent goes the engine that would revoke its identities.
            Keys(opts).prune()
        if config := option(opts, "webhook"):
            webhook.listen(config, pushed.set)
        # The refresh that asked for this restart left the minions' pillar to be refreshed after it.
        # The first refresh of a new machine leaves it so too, and has made no spare of the code.
        if Ledger.load(site).stale_pillar:
            threading.Timer(deploy.RECONNECT_SECONDS, pushed.set).start()
        while True:
            pushed.wait(WATCH_SECONDS)
            if is_lost := not (site.store / "running.lock").exists():
                # Nobody knows what the workers have loaded since, so the refresh will restart them.
                marks.enter_context(code.marked_running(site, {"module_dirs": []}))
            if pushed.is_set() or is_lost or health.damage(site):
                pushed.clear()
                refresh(opts)


@contextlib.contextmanager
def _telling(tell: Callable[[str], object], consequence: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        tell(f"{consequence}: {error}")


def _gate(opts: Mapping[str, Any], env: str, current: Path, candidate: Path) -> str | None:
    try:
        from saltern.review import gate

        return gate.objection(opts, env, current, candidate)
    except Exception as error:
        return f"the deploy gate cannot run: {error}. To pass it: saltern.refresh force=True"


def _minions_digest(opts: Mapping[str, Any]) -> str:
    with contextlib.suppress(Exception):
        from saltern.compat import minions

        return hashlib.sha256("\n".join(minions.accepted(opts)).encode()).hexdigest()
    return ""


def _commits_in_runs(opts: Mapping[str, Any]) -> set[str]:
    with contextlib.suppress(Exception):
        from saltern.runs.master import commits

        return commits.in_use(opts)
    return set()


def _write_nodegroups(opts: Mapping[str, Any]) -> None:
    """Offer reclass's classes as nodegroups. `salt -N` reads the config on every call."""
    file = Site.of(opts).config / "nodegroups.conf"
    if "reclass" in code.sources(opts, "ext_pillar") + code.sources(opts, "master_tops"):
        from saltern.compat import minions
        from saltern.pillar import reclass

        if groups := reclass.nodegroups(opts, minions.accepted(opts)):
            # Salt lets an included file replace these, and the administrator's own must win.
            for source in config_files.files_of(Path(opts["conf_file"]).parent, "master"):
                own = config_files.read_file(source).get("nodegroups") or {}
                groups |= salt.utils.data.repack_dictlist(own) if isinstance(own, list) else own
            disk.write_if_changed(file, config_files.render({"nodegroups": groups}), 0o644)
            return
    file.unlink(missing_ok=True)


def _exposed(opts: Mapping[str, Any]) -> list[str]:
    try:
        from saltern.pillar import reclass

        return exposure.exposed(opts, reclass.folders(opts))
    except Exception as error:
        return [f"reclass's folders are unknown: {error}", *exposure.exposed(opts)]
