"""The questions as a master answers them: about its environments and its minions."""

import contextlib
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from saltern.common import environments
from saltern.deploy.formulas import submodules
from saltern.deploy.ledger import Ledger
from saltern.deploy.site import BASE, Site
from saltern.errors import SalternError, suggestion
from saltern.review import render as rendering
from saltern.review.checking import check as checking
from saltern.review.checking.deploy_checks import Proposal
from saltern.review.diffing import diff as diffing
from saltern.review.explaining import explain as explaining
from saltern.review.problem import Problem
from saltern.review.sources import fleet, merging, tree
from saltern.review.sources.tree import Tree


def explain(
    opts: Mapping[str, Any], minion: str, key: str | None, env: str | None, *, unmask: bool
) -> dict[str, Any]:
    with _for_minion(opts, minion, env) as (mounted, minions):
        return explaining.explain(mounted, minions, minion, key, unmask=unmask)


def render(
    opts: Mapping[str, Any], minion: str, sls: str | None, env: str | None, **choices: Any
) -> dict[str, Any]:
    with _for_minion(opts, minion, env) as (mounted, minions):
        return rendering.render(mounted, minions, minion, sls, **choices)


@contextlib.contextmanager
def _for_minion(
    opts: Mapping[str, Any], minion: str, env: str | None
) -> Iterator[tuple[Tree, fleet.Fleet]]:
    """Without `env`, in the environment that the minion asks for."""
    minions = fleet.of_master(opts)
    minions.require(minion)
    env = env or minions.grains(minion)[0].get("pillarenv") or BASE
    with tree.scratch() as space:
        yield mount(opts, space, env), minions


def check(
    opts: Mapping[str, Any], env: str, ignore: Collection[str], *, strict: bool
) -> dict[str, Any]:
    with tree.scratch() as space:
        mounted, minions = mount(opts, space, env), fleet.of_master(opts)
        proposed = proposal(opts, space, env)
        return checking.check(mounted, minions, ignore, strict=strict, proposal=proposed)


def diff(
    opts: Mapping[str, Any], base: str, branch: str, target: str, *, unmask: bool
) -> dict[str, Any]:
    """Environments that are not branches of one repository are compared as they stand."""
    site = Site.of(opts)
    deployed = site.deployed()
    is_merge = base in deployed and branch in deployed
    with tree.scratch() as space:
        try:
            if refusal := _refusal(site, branch):
                raise merging.ImpossibleError([Problem("", 0, refusal)])
            if is_merge:
                old, new = _merged(opts, space, base, deployed[base], deployed[branch])
            else:
                old, new = mount(opts, space, base), mount(opts, space, branch)
            report = diffing.diff(old, new, fleet.of_master(opts), target, unmask=unmask)
        except merging.ImpossibleError as error:
            report, is_merge = diffing.impossible(error.problems), True
    return report | {"base": base, "branch": branch, "merge": is_merge}


def export(opts: Mapping[str, Any], target: str) -> dict[str, Any]:
    return fleet.export(fleet.of_master(opts).matching(target, opts), opts)


def mount(opts: Mapping[str, Any], space: Path, env: str) -> Tree:
    """One environment, held at its present commit for as long as the question takes."""
    site, env = Site.of(opts), environments.validate(env)
    if env in (deployed := site.deployed()):
        return tree.mount(opts, space, env, site.checkouts / deployed[env])
    known = {BASE, *deployed, *opts["pillar_roots"], *opts["file_roots"]}
    if env not in known and (deployed or environments.PLACEHOLDER not in known):
        raise SalternError(
            _refusal(site, env)
            or f"there is no environment {env!r}.{suggestion(env, known)}"
            + (" After a push, run salt-run saltern.refresh." if deployed else "")
        )
    return tree.mount(opts, space, env)


def proposal(opts: Mapping[str, Any], space: Path, env: str) -> Proposal:
    """The environment's merge into base, and what the deploy has said of its newest commit."""
    site = Site.of(opts)
    deployed, refusal = site.deployed(), _refusal(site, env)
    refusals = [Problem("", 0, refusal)] if refusal else []
    if not {BASE, env} <= deployed.keys() or deployed[env] == deployed[BASE]:
        return Proposal(refusals)
    try:
        trees = _merged(opts, space, BASE, deployed[BASE], deployed[env])
        is_same = trees[1].checkout == site.checkouts / deployed[env]
        return Proposal(refusals, trees, is_as_checked=is_same)
    except merging.ConflictError:
        return Proposal(refusals, note="it conflicts with base")
    except merging.ImpossibleError as error:
        return Proposal(refusals + error.problems)
    except SalternError as error:
        return Proposal(refusals, note=str(error))


def _merged(
    opts: Mapping[str, Any], space: Path, env: str, base: str, branch: str
) -> tuple[Tree, Tree]:
    """Both trees are served under the name `env`, as the result of the merge will be."""
    site = Site.of(opts)
    formulas = submodules.of_master(opts)
    scratch = merging.ScratchRepository.borrowing(site.mirror.git_dir, space, formulas)
    result = scratch.merge(base, branch)
    checkout = site.checkouts / result
    if result not in (base, branch):
        checkout = scratch.deployable(result, base)
    code = [checkout / "states"] if env == BASE and site.code.exists() else []
    before = tree.mount(opts, space, env, site.checkouts / base)
    return before, tree.mount(opts, space, env, checkout, code=code)


def _refusal(site: Site, env: str) -> str | None:
    """Why the branch's newest commit is not the one that is served."""
    reason = Ledger.load(site).refused.get(env, {}).get("reason")
    return reason and f"the deploy refused the newest commit of {env}: {reason}"
