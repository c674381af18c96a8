"""Sum up each minion's pillar and states. For the gate, a tree with a known result comes first.

That control shows a change in Salt that no probe foresaw. A compiler that fails for every minion
would otherwise find them all broken already, and let any commit pass.
"""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import salt.config

from saltern.compat.compiler import pillars
from saltern.compat.probes import Probe
from saltern.deploy import code
from saltern.review.checking.findings import ERRORS, Finding
from saltern.review.compile import reach, workers
from saltern.review.compile.compiler import Compiler
from saltern.review.compile.reach import Reach, Record
from saltern.review.sources import fleet, tree
from saltern.review.states.highstate import Renderer
from saltern.review.verdict import Summary

_CONTROL = {
    "base/top.sls": "base: {'*': [all], 'G@id:bad': [bad]}",
    "base/all.sls": "{% import_yaml 'one.sls' as one %}include: [own]\nall: {{ one }}",
    "base/one.sls": "1",
    "base/own.sls": "own: [{{ grains.id }}, {{ salt['grains.get']('id') }}]",
    "base/bad.sls": "bad: [",
    "pillar/control.py": "def ext_pillar(id, *_): return {'ext': [id, __grains__['id']]}",
}


def of_checkout(
    conf_file: str,
    env: str,
    checkout: str,
    loader_folders: str | None,
    minions: list[str],
    refresh: int,
    rendered: Collection[str] = (),
    since: str | None = None,
) -> dict[str, Summary]:
    """`refresh` is the process that waits for the answer. See `gate.summaries` for the rest."""
    opts = tree.master_options(conf_file)
    code.become_masters_user(opts)
    own_code = [Path(loader_folders)] if loader_folders else []

    def work() -> dict[str, Summary]:
        pillars.watchable.require()
        if not (reuse := not _control(reuse=True).failure):
            _control(reuse=False).require()
        chosen = replace(fleet.of_master(mounted.opts), ids=minions)
        if not since:
            return of_tree(mounted, chosen, {*rendered}, reuse=reuse)
        old, new = (reach.record_path(opts, env, Path(each)) for each in (since, checkout))
        today, record = tree.mount(opts, space, env, Path(since)), Record.load(old)
        found = of_tree(mounted, chosen, {*rendered}, (today, record), reuse=reuse)
        record.save(new, beside=old)
        return found

    with tree.scratch() as space:
        mounted = tree.mount(opts, space, env, Path(checkout), code=own_code)
        return workers.apart(work, while_parent_is=refresh)


def of_tree(
    mounted: tree.Tree,
    minions: fleet.Fleet,
    rendered: Collection[str] = (),
    since: tuple[tree.Tree, Record] | None = None,
    *,
    reuse: bool = True,
) -> dict[str, Summary]:
    """The minions in `rendered` get their states too. The record becomes that of this tree."""
    compiler, renderer = Compiler(mounted, minions, reuse=reuse), Renderer(mounted, minions)
    today, record = since or (mounted, Record())
    reaching = Reach(today, renderer, minions, record) if since else None

    def summary(minion: str, learnt: Record) -> Summary:
        result = compiler.pillar(minion, trace="files" if minion in rendered else None)
        found = compiler.summary(result)
        if minion not in rendered or result.errors or result.doubts:
            return found
        if compiler.top(result).errors or result.doubts:
            return replace(found, faults=[Finding("broken", each) for each in result.errors])
        run, is_same = (
            reaching.states(result, learnt) if reaching else (renderer.highstate(result), False)
        )
        faults = [each for each in run.findings() if each.kind in ERRORS] if run else []
        return replace(found, faults=faults, is_as_before=is_same)

    def work(batch: range) -> tuple[dict[str, Summary], Record]:
        learnt = Record()
        return {
            minions.ids[number]: summary(minions.ids[number], learnt) for number in batch
        }, learnt

    batches = list(workers.spread(work, len(minions.ids)))
    record.minions = {}
    for _, learnt in batches:
        record.add(learnt)
    return {minion: own for found, _ in batches for minion, own in found.items()}


def _control(*, reuse: bool) -> Probe:
    return Probe("control compile", "the deploy gate refuses to work", lambda: _passes(reuse))


def _passes(reuse: bool) -> bool:
    """Whether each sound minion gets its own pillar, and the broken one its error."""
    with tree.scratch() as root:
        for name, text in _CONTROL.items():
            (root / name).parent.mkdir(exist_ok=True)
            (root / name).write_text(text)
        opts = {"id": "control", "root_dir": str(root), "pillar_dirs": [f"{root}/pillar"]}
        roots = {kind: {"base": [f"{root}/base"]} for kind in ("file_roots", "pillar_roots")}
        config = salt.config.apply_master_config(opts | roots | {"ext_pillar": [{"control": []}]})
        compiler = Compiler(tree.Tree({**config}), fleet.of_names([]), reuse=reuse)
        one, bad, two = map(compiler.pillar, ("one", "bad", "two"))
    return [error[:2] for error in bad.errors] == [(f"{root}/base/bad.sls", 1)] and all(
        (found.errors, found.pillar) == ([], {"all": 1, "own": [name] * 2, "ext": [name] * 2})
        for name, found in (("one", one), ("two", two))
    )
