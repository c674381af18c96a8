"""What the commands explain, render, diff and check share: where to look, and how to print."""

import argparse
import contextlib
import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from saltern.review import in_clone
from saltern.review.checking.findings import IGNORABLE
from saltern.review.report import show
from saltern.review.sources import tree


def add_arguments(parser: argparse.ArgumentParser) -> None:
    where = parser.add_argument_group("where to look (in a Saltern clone, none is needed)")
    where.add_argument(
        "--minions",
        type=Path,
        metavar="FILE",
        help=f"ids and grains from salt-run saltern.export (default: {in_clone.MINIONS})",
    )
    add_sources(where)
    where.add_argument("--references", action="store_true", help="set saltern.references")
    output = parser.add_argument_group("output")
    style = output.add_mutually_exclusive_group()
    style.add_argument("--json", action="store_true", help="for programs")
    style.add_argument("--markdown", action="store_true", help="for a merge request")
    output.add_argument("--full", action="store_true", help="cut no list or value short")


def add_sources(where: Any) -> None:
    """The flags that name a master's config, or the parts of a tree."""
    where.add_argument(
        "--config", type=Path, metavar="PATH", help="a master's config or its folder"
    )
    for name, what, summary in (
        ("tower", "TOP", "a tower top file"),
        ("stack", "CFG", "a stack config"),
        ("reclass", "FOLDER", "a reclass inventory"),
    ):
        where.add_argument(
            f"--{name}",
            dest="sources",
            action="append",
            default=[],
            type=lambda path, name=name: (name, Path(path)),
            metavar=what,
            help=summary,
        )
    for name, summary in (("pillar-root", "ordinary pillar"), ("file-root", "states")):
        where.add_argument(
            f"--{name}", action="append", default=[], type=Path, metavar="FOLDER", help=summary
        )


def has_colour() -> bool:
    wanted = sys.stdout.isatty() or os.environ.get("FORCE_COLOR")
    return bool(wanted) and not os.environ.get("NO_COLOR")


def add_finding_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--strict", action="store_true", help="fail on warnings too")
    parser.add_argument(
        "--ignore",
        action="extend",
        default=[],
        type=lambda kinds: kinds.split(","),
        metavar="KIND,...",
        help=f"leave out these findings: {', '.join(IGNORABLE)}",
    )


@contextlib.contextmanager
def workspace(args: argparse.Namespace) -> Iterator[in_clone.Workspace]:
    flags = in_clone.Flags(
        args.minions, args.config, args.sources, args.pillar_root, args.file_root, args.references
    )
    with tree.scratch() as space:
        yield in_clone.Workspace(flags, space)


def finish(report: dict[str, Any], args: argparse.Namespace) -> int:
    """Print the report, and return its exit code."""
    if args.json:
        text = json.dumps(report, indent=2)
    else:
        text = show.render(report, markdown=args.markdown, colour=has_colour(), full=args.full)
    # A pager may quit early.
    with (
        contextlib.suppress(BrokenPipeError),
        open(sys.stdout.fileno(), "wb", closefd=False) as out,
    ):
        out.write(f"{text}\n".encode())
    return report["retcode"]
