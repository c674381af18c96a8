"""Say what merging a branch would change for each minion.

The exit code is 0 for the same, 1 for different and 3 for broken.
"""

import argparse

from saltern.cli import reviewing
from saltern.review import in_clone
from saltern.review.diffing import diff
from saltern.review.sources import merging


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("base", help="the git ref to merge into")
    parser.add_argument("branch", nargs="?", help="the git ref to merge (default: the work tree)")
    parser.add_argument("--target", default="*", help="only these minions: a compound target")
    parser.add_argument("--unmask", action="store_true", help="show values")
    reviewing.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    with reviewing.workspace(args) as workspace:
        try:
            old, new = workspace.merge(args.base, args.branch)
            report = diff.diff(old, new, workspace.fleet(old, new), args.target, unmask=args.unmask)
        except merging.ImpossibleError as error:
            report = diff.impossible(error.problems)
    names = {"base": args.base, "branch": args.branch or in_clone.WORK_TREE, "merge": True}
    return reviewing.finish(report | names, args)
