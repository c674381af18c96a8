"""Show the states that a minion would run, in order, and the files that they would write.

The exit code is 0, or 1 if there is an error.
"""

import argparse

from saltern.cli import reviewing
from saltern.common import environments
from saltern.review.render import render


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("minion")
    parser.add_argument("sls", nargs="?", help="these SLS, with commas, and not the highstate")
    parser.add_argument("--env", default="base", help="the environment that the minion asks for")
    parser.add_argument("--unmask", action="store_true", help="show values and contents")
    reviewing.add_finding_arguments(parser)
    reviewing.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    with reviewing.workspace(args) as workspace:
        tree = workspace.current(environments.validate(args.env))
        question = tree, workspace.fleet(tree), args.minion, args.sls, args.ignore
        report = render(*question, unmask=args.unmask, strict=args.strict)
    return reviewing.finish(report, args)
