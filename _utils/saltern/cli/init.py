"""Start a site repository from this release, or merge this release into one."""

import argparse
import shlex
from pathlib import Path

from saltern import release
from saltern.errors import SalternError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="a new or empty folder")
    parser.add_argument(
        "--upgrade", action="store_true", help="merge this release into the site in DIR instead"
    )


def run(args: argparse.Namespace) -> int:
    try:
        if not args.upgrade:
            site = release.create_site(args.folder)
            print(f"Started a site in {site}. Try it:")
            print(f"  cd {shlex.quote(str(site))} && saltern sandbox up")
        elif release.upgrade_site(args.folder):
            print(f"Merged this release into {args.folder}. Push it to deploy it.")
        else:
            print(f"{args.folder} has this release already.")
    except OSError as error:
        raise SalternError(f"cannot write {args.folder}: {error}") from None
    return 0
