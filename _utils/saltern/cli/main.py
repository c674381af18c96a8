"""Try Saltern, set it up, and ask about pillar and states without a master."""

import argparse
import importlib
import os
import sys

from saltern.errors import SalternError

# Each is a module of this package with `add_arguments` and `run`, imported only when it is called.
COMMANDS = {
    "sandbox": "run a master and a minion on loopback, without root",
    "init": "start a site repository",
    "import": "bring an existing estate into this site",
    "headers": "propose a platforms header for each SLS",
    "formula": "add, update, list or remove a community formula",
    "explain": "say where a pillar value came from",
    "render": "show the states that a minion would run, and their files",
    "diff": "say what merging a branch would change",
    "check": "say whether a tree is safe to merge",
    "secret": "encrypt a value for pillar, or move all of them to a new key",
}
FAILED, INTERRUPTED, NO_READER = 2, 130, 141


def main() -> int:
    """Run the command that `sys.argv` names, and return its exit code."""
    parser = argparse.ArgumentParser(prog="saltern", description=__doc__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    # bin/saltern answers this one itself, since it runs before there is a Python.
    bootstrap = commands.add_parser("bootstrap", help="make this machine a master or a minion")
    bootstrap.add_argument("arguments", nargs=argparse.REMAINDER)
    bootstrap.set_defaults(run=lambda _: bootstrap.error("run bin/saltern bootstrap in a clone"))
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary)
        if sys.argv[1:2] == [name]:
            module = importlib.import_module(f"saltern.cli.{name}")
            command.description = module.__doc__
            command.set_defaults(run=module.run)
            module.add_arguments(command)
    args = parser.parse_args()
    try:
        return args.run(args)
    except SalternError as error:
        print(f"saltern: {error}", file=sys.stderr)
        return FAILED
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough. Python would complain again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return NO_READER
    except KeyboardInterrupt:
        return INTERRUPTED
