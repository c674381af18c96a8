"""Copy an old master's states, pillar, modules and options into this site, and stage them.

The exit code is 0, 1 if --minions finds a difference, or 2 if nothing could be imported.
"""

import argparse
import sys
from pathlib import Path

from saltern.cli import reviewing
from saltern.errors import SalternError
from saltern.importing import estate, move, proof
from saltern.importing.report import Findings
from saltern.review import in_clone
from saltern.review.report import wording
from saltern.review.report.printout import Printout
from saltern.review.sources import fleet, tree

SAME, DIFFERENT, CLASH = 0, 1, 2


def add_arguments(parser: argparse.ArgumentParser) -> None:
    where = parser.add_argument_group("the old master (a folder's flag wins over the config)")
    reviewing.add_sources(where)
    where.add_argument(
        "--module-dir",
        action="append",
        default=[],
        type=Path,
        metavar="FOLDER",
        help="its extension_modules, or one of its module_dirs",
    )
    parser.add_argument(
        "--exclude",
        action="append",
        default=[],
        metavar="GLOB",
        help="leave out what would go to this place, such as states/salt",
    )
    parser.add_argument(
        "--minions", type=Path, metavar="FILE", help="prove the move for these ids and grains"
    )
    parser.add_argument("--full", action="store_true", help="cut no list short")


def run(args: argparse.Namespace) -> int:
    flags = in_clone.Flags(None, args.config, args.sources, args.pillar_root, args.file_root)
    site, old = in_clone.site(), estate.read(flags, args.module_dir)
    minions = args.minions and fleet.of_file(args.minions)
    try:
        outcome = move.move(old, site, args.exclude)
    except OSError as error:
        raise SalternError(f"{error.filename or site}: {error.strerror}") from None
    printout = Printout(args.full)
    if outcome.clashes.lines:
        printout.section(("Nothing was imported.", "strong"))
        outcome.clashes.print_to(printout, "bad")
        print(printout.text(colour=reviewing.has_colour()), file=sys.stderr)
        return CLASH
    done = f"Wrote {wording.count(len(outcome.written), 'file')}, removed {len(outcome.removed):,}"
    has_changed = outcome.written or outcome.removed
    section = printout.section(f"{done}, and staged that." if has_changed else "Nothing is new.")
    for path, place in old.folders:
        section.add(f"{path} -> {place}/")
    outcome.notes.print_to(printout, "warn")
    print(printout.text(colour=reviewing.has_colour()), flush=True)
    return _prove(old, minions, args) if minions else SAME


def _prove(old: estate.Estate, minions: fleet.Fleet, args: argparse.Namespace) -> int:
    with tree.scratch() as space:
        before = proof.old_tree(old, minions, space)
        after = in_clone.Workspace(in_clone.Flags(args.minions), space).current()
        result = proof.prove(before, after, minions)
    printout, lines = Printout(args.full), Findings()
    failed: set[str] = set()
    for (heading, line), ids in sorted(result.items(), key=lambda f: (f[0][0], -len(f[1]), f[0])):
        lines.add(heading, f"{line}  ({printout.names(sorted(ids))})")
        failed.update(ids if heading != proof.UNRENDERED else ())
    lines.print_to(printout, "warn")
    total = wording.count(len(minions.ids), "minion")
    if failed:
        printout.section((f"The move is not proven for {len(failed):,} of {total}.", "bad"))
    else:
        printout.section((f"The pillar and the states of {total} are the same as before.", "good"))
    print(f"\n{printout.text(colour=reviewing.has_colour())}")
    return DIFFERENT if failed else SAME
