"""What `reclass` and `reclass-salt` share: flags, `reclass-config.yml`, output and exit codes."""

import argparse
import gc
import logging
import os
import signal
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from saltern.cli.reclass_output import render
from saltern.errors import SalternError
from saltern.pillar import Request
from saltern.pillar.jinja import source_lines
from saltern.pillar.reclass import open_inventory
from saltern.pillar.reclass.inventory import ReclassInventory
from saltern.pillar.reclass.settings import ConfigError, refused
from saltern.pillar.reclass.storage import NotFoundError
from saltern.pillar.sources import files
from saltern.pillar.yaml import parsing

CONFIG_FILE = "reclass-config.yml"
SYSTEM_FOLDER = "/etc/reclass"
# The release of reclass whose flags and output these commands have.
VERSION = "reclass 1.7.0 (Saltern)"


@dataclass(frozen=True)
class Mode:
    """One thing that a command can print. `run` gets the node's name and `--environment`."""

    flags: tuple[str, str]
    help: str
    run: Callable[[ReclassInventory, str, str | None], dict[str, Any]]
    takes_node: bool = True


def own_folder() -> str:
    """Where the command was called. For a symlink that is the link's folder, not its target's."""
    return os.path.abspath(os.path.dirname(sys.argv[0]))


def run(name: str, description: str | None, modes: list[Mode], default_base: str) -> int:
    """Run the mode that `sys.argv` selects, and return the exit code."""
    flags = vars(_parser(name, description, modes, default_base).parse_args())
    mode = next(mode for mode in modes if mode.flags[1][2:] in flags)
    node, environment = flags.pop(mode.flags[1][2:]), flags.pop("environment", None)
    logging.basicConfig(format="[%(levelname)s] %(message)s", force=True)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # The process is short and keeps nearly all that it builds: collecting would only cost time.
    gc.disable()
    config_file = None
    try:
        config_file, config = _read_config()
        options = config | flags
        output = str(options.get("output") or "yaml").lower()
        if output not in ("yaml", "json"):
            raise refused("output", "must be yaml or json")
        opts = {"file_roots": {"base": [default_base]}, "pillarenv": environment}
        inventory = open_inventory(Request("", {}, opts, {}), options)
        data = mode.run(inventory, node, environment)
        sys.stdout.writelines(render(data, output, pretty=options.get("pretty_print", True)))
        print()
    except ConfigError as error:
        if error.option and error.option not in flags:
            error.file, error.line = config_file, source_lines.in_file(config_file, (error.option,))
        print(f"{name}: {error}", file=sys.stderr)
        return os.EX_CONFIG
    except SalternError as error:
        print(f"{name}: {error}", file=sys.stderr)
        return os.EX_IOERR if isinstance(error, NotFoundError) else os.EX_DATAERR
    return os.EX_OK


def _read_config() -> tuple[str | None, dict[str, Any]]:
    for folder in (os.getcwd(), os.path.expanduser("~"), SYSTEM_FOLDER, own_folder()):
        for ending in ("yml", "yaml", "YML", "YAML"):
            path = os.path.join(folder, CONFIG_FILE.replace("yml", ending))
            if (text := files.read(path)) is not None:
                config = parsing.load(text, path) or {}
                if not isinstance(config, dict):
                    raise ConfigError("must be a mapping of options", path, 1)
                return path, config
    return None, {}


def _parser(
    name: str, description: str | None, modes: list[Mode], default_base: str
) -> argparse.ArgumentParser:
    # A flag that is not given must be absent, or it would beat the config file.
    parser = argparse.ArgumentParser(
        prog=name,
        description=description,
        epilog=f"Other options come from the first {CONFIG_FILE} in the current folder, the home "
        f"folder, {SYSTEM_FOLDER} and the command's own folder.",
        argument_default=argparse.SUPPRESS,
    )
    parser.add_argument("--version", action="version", version=VERSION)
    one = parser.add_argument_group("modes").add_mutually_exclusive_group(required=True)
    for mode in modes:
        kind: dict[str, Any] = {"metavar": "NODE"} if mode.takes_node else {"action": "store_true"}
        one.add_argument(*mode.flags, help=mode.help, **kind)

    add = parser.add_argument_group("inventory").add_argument
    shown = default_base.replace("%", "%%")
    add("-b", "--inventory-base-uri", metavar="PATH", help=f"the inventory [{shown}]")
    add("-u", "--nodes-uri", metavar="PATH", help="its folder of nodes [nodes]")
    add("-c", "--classes-uri", metavar="PATH", help="its folder of classes [classes]")
    add("-s", "--storage-type", metavar="TYPE", help="only yaml_fs")
    add("-a", "--compose-node-name", action="store_true", help="name prod/db.yml prod.db")
    add("-z", "--ignore-class-notfound", metavar="BOOL", help="skip classes that have no file")
    add("-x", "--ignore-class-notfound-regexp", metavar="RE", help="only those that match")
    add("-e", "--environment", metavar="NAME", help="replaces the node's own, and __env__")
    add("--flavor", metavar="FORK", help="salt-formulas (the default) or kapicorp")

    add = parser.add_argument_group("output").add_argument
    add("-o", "--output", choices=("yaml", "json"), help="the format [yaml]")
    add("-y", "--pretty-print", action=argparse.BooleanOptionalAction, help="indent [on]")
    add("-r", "--no-refs", action="store_true", help="print no YAML aliases (always so)")
    add("-1", "--single-error", dest="group_errors", action="store_false", help="the first error")
    add("-0", "--multiple-errors", dest="group_errors", action="store_true", help="all errors")
    return parser
