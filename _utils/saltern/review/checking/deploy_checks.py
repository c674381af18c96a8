"""What the deploy would refuse, found by running the deploy's own code on a scratch copy."""

import getpass
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from saltern.deploy import code
from saltern.deploy.site import Site
from saltern.review import verdict
from saltern.review.compile import survey, workers
from saltern.review.problem import Problem
from saltern.review.sources import tree
from saltern.review.sources.fleet import Fleet
from saltern.review.sources.tree import Tree
from saltern.review.verdict import Objection


@dataclass(frozen=True)
class Proposal:
    """The files under review, as the next commit of base.

    `trees` are base before and after it, both with the options that the master has before it.
    Where there is nothing to compare with, `note` says why.
    """

    refusals: Sequence[Problem] = ()
    trees: tuple[Tree, Tree] | None = None
    note: str | None = None
    # Whether the merge gives the very files under review, whose states need no second look.
    is_as_checked: bool = False


def objections(proposal: Proposal, fleet: Fleet) -> Iterator[Objection]:
    yield from (Objection("no-deploy", problem, []) for problem in proposal.refusals)
    if not proposal.trees:
        return
    old, new = proposal.trees
    if reason := workers.apart(lambda: _against_code(old, new)):
        yield Objection("no-deploy", Problem("", 0, reason), [])
    elif verdict.is_gated(old.opts):
        after = survey.of_tree(new, fleet, () if proposal.is_as_checked else {*fleet.ids})
        before = survey.of_tree(old, fleet, {minion for minion in after if after[minion].faults})
        advice = verdict.two_steps(after)
        for kind, problem, minions in verdict.objections(before, after, old.opts):
            message = "\n".join(filter(None, [problem.message, advice]))
            yield Objection(kind, problem._replace(message=message), minions)


def _against_code(old: Tree, new: Tree) -> str | None:
    """Let a scratch master that runs the old code judge the new."""
    assert old.checkout and new.checkout
    with tree.scratch() as root:
        site = Site(root / "envs")
        site.store.mkdir(parents=True)
        sources = [entry for entry in old.opts["ext_pillar"] if isinstance(entry, dict)]
        config = {
            "root_dir": str(root),
            "user": getpass.getuser(),
            "enable_fqdns_grains": False,
            "include": [f"{site.config}/*.conf"],
            "ext_pillar": [{name: {}} for entry in sources for name in entry],
            "master_tops": {name: {} for name in old.opts["master_tops"]},
        }
        (conf_file := Path(root, "master")).write_text(json.dumps(config))
        code.select(site, code.copy(site, old.checkout), {"extension_modules": f"{root}/extmods"})
        return code.objection(site, new.checkout, tree.master_options(str(conf_file)))
