"""A daemon's config files, read and written without starting Salt on them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import salt.utils.yaml

HEADER = "# Managed by Salt, do not edit manually!\n"


def render(options: Mapping[str, Any]) -> str:
    return HEADER + salt.utils.yaml.safe_dump(options, default_flow_style=False, sort_keys=False)


def read_file(path: Path) -> dict[str, Any]:
    """One file's options. As for Salt's daemons, a file that does not parse sets none."""
    try:
        options = salt.utils.yaml.safe_load(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError, salt.utils.yaml.YAMLError):
        return {}
    return options if isinstance(options, dict) else {}


def files_of(config_dir: Path, daemon: str) -> list[Path]:
    return [config_dir / daemon, *sorted((config_dir / f"{daemon}.d").glob("*.conf"))]


def read(config_dir: Path, daemon: str) -> dict[str, Any]:
    """The last word on each option. Salt's own reader would change `sys.path`."""
    return {k: v for path in files_of(config_dir, daemon) for k, v in read_file(path).items()}
