"""Sum up every minion's pillar. For the gate, a tiny tree with a known result comes first.

That control shows a change in Salt that no probe foresaw. A compiler that fails for every minion
would otherwise find them all broken already, and let any commit pass.
"""

from dataclasses import replace
from pathlib import Path

import salt.config

from saltern.compat.compiler import pillars
from saltern.compat.probes import Probe
from saltern.deploy import code
from saltern.review.compile import workers
from saltern.review.compile.compiler import Compiler
from saltern.review.sources import fleet, tree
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
) -> dict[str, Summary]:
    """`refresh` is the process that waits for the answer."""
    opts = tree.master_options(conf_file)
    code.become_masters_user(opts)
    own_code = [Path(loader_folders)] if loader_folders else []

    def work() -> dict[str, Summary]:
        pillars.watchable.require()
        if not (reuse := not _control(reuse=True).failure):
            _control(reuse=False).require()
        return of_tree(mounted, replace(fleet.of_master(mounted.opts), ids=minions), reuse=reuse)

    with tree.scratch() as space:
        mounted = tree.mount(opts, space, env, Path(checkout), code=own_code)
        return workers.apart(work, while_parent_is=refresh)


def of_tree(mounted: tree.Tree, minions: fleet.Fleet, *, reuse: bool = True) -> dict[str, Summary]:
    compiler = Compiler(mounted, minions, reuse=reuse)

    def work(batch: range) -> dict[str, Summary]:
        ids = [minions.ids[number] for number in batch]
        return {minion: compiler.summary(compiler.pillar(minion)) for minion in ids}

    return {m: s for batch in workers.spread(work, len(minions.ids)) for m, s in batch.items()}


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
