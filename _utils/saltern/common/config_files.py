"""A daemon's config files, read and written without starting Salt on them."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import salt.utils.yaml

HEADER = "# Managed by Salt, do not edit manually!\n"


def render(options: Mapping[str, Any]) -> str:
    return HEADER + salt.utils.yaml.safe_dump(options, default_flow_style=False, sort_keys=False)


def read_file(path: Path) -> dict[str, Any]:
    """One file's options. As for Salt's master, a file that does not parse sets none."""
    return _parse(path)[0]


def fault(path: Path) -> str:
    """Why Salt cannot read this file, if so. It quotes nothing, since a line may be secret."""
    return _parse(path)[1]


def _parse(path: Path) -> tuple[dict[str, Any], str]:
    try:
        options = salt.utils.yaml.safe_load(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        return {}, f"{path}: {error.strerror}" if os.path.exists(path) else ""
    except UnicodeError:
        return {}, f"{path}: not UTF-8 text"
    except (ValueError, salt.utils.yaml.YAMLError) as error:
        mark = getattr(error, "problem_mark", None)
        return {}, f"{path}{f':{mark.line + 1}' if mark else ''}: not valid YAML"
    if isinstance(options, dict):
        return options, ""
    return {}, "" if options is None else f"{path}: not a mapping of options"


def files_of(config_dir: Path, daemon: str) -> list[Path]:
    return [config_dir / daemon, *sorted((config_dir / f"{daemon}.d").glob("*.conf"))]


def read(config_dir: Path, daemon: str) -> dict[str, Any]:
    """The last word on each option. Salt's own reader would change `sys.path`."""
    return {k: v for path in files_of(config_dir, daemon) for k, v in read_file(path).items()}
