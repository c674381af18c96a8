"""Propose a `# platforms:` header for each SLS that has none, from the minions that get it."""

import argparse
from pathlib import Path

from saltern.errors import SalternError
from saltern.importing import headers
from saltern.review import in_clone
from saltern.review.report import wording
from saltern.review.sources import tree


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--minions", type=Path, metavar="FILE", help=f"ids and grains (default: {in_clone.MINIONS})"
    )
    parser.add_argument("--write", action="store_true", help="put the headers into the files")
    parser.add_argument("--all", action="store_true", help="give [any] to what no minion gets")


def run(args: argparse.Namespace) -> int:
    with tree.scratch() as space:
        workspace = in_clone.Workspace(in_clone.Flags(args.minions), space)
        current = workspace.current()
        if not (fleet := workspace.fleet(current)).complete:
            raise SalternError(f"name the minions in {in_clone.MINIONS}, or with --minions")
        found = headers.propose(current, fleet, workspace.root / "states")
        chosen = [each for each in found if each.names or args.all]
        for each in chosen:
            path = wording.printable(str(each.file.relative_to(workspace.root.resolve())))
            print(f"{path}  # platforms: [{', '.join(each.names or ['any'])}]")
            if args.write:
                headers.write(each)
    count = wording.count(len(chosen), "header")
    print(f"Wrote {count}." if args.write else f"Proposed {count}. To write them, add --write.")
    if left := len(found) - len(chosen):
        print(f"No minion's highstate has {wording.count(left, 'more file')}; --all gives [any].")
    return 0
