"""Say whether a tree is safe to merge: compile every minion's pillar, states and templates.

The exit code is 0, or 1 if there is an error.
"""

import argparse

from saltern.cli import reviewing
from saltern.common import environments
from saltern.review.checking.check import check


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("env", nargs="?", default="base", help="the pillarenv that minions ask for")
    reviewing.add_finding_arguments(parser)
    reviewing.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    with reviewing.workspace(args) as workspace:
        tree = workspace.current(environments.validate(args.env))
        fleet, proposal = workspace.fleet(tree), workspace.proposal(args.env)
        report = check(tree, fleet, args.ignore, strict=args.strict, proposal=proposal)
    return reviewing.finish(report, args)
