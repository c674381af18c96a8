"""Say where a pillar value came from. With no key, list the files that the minion loads.

The exit code is 0, or 1 if the key does not exist, or 3 if the pillar does not compile.
"""

import argparse

from saltern.cli import reviewing
from saltern.common import environments
from saltern.review.explaining.explain import explain


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("minion")
    parser.add_argument("key", nargs="?", help="such as nginx:port")
    parser.add_argument("--env", default="base", help="the pillarenv that the minion asks for")
    parser.add_argument("--unmask", action="store_true", help="show values")
    reviewing.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    with reviewing.workspace(args) as workspace:
        tree = workspace.current(environments.validate(args.env))
        report = explain(tree, workspace.fleet(tree), args.minion, args.key, unmask=args.unmask)
    return reviewing.finish(report, args)
