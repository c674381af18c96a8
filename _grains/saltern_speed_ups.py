"""No grain: this turns Saltern's speed-ups on, because every Salt process loads grains first."""

from __future__ import annotations

import importlib
import logging
import os
import sys
from typing import Any

__proxyenabled__ = ["*"]


def speed_ups() -> dict[str, Any]:
    """Have state runs take their files from one commit, unless that is turned off.

    .. code-block:: yaml

        saltern.accelerate: false
    """
    # Salt leaves out the folders that did not exist when this process started.
    folders = [*__opts__["utils_dirs"], os.path.join(__opts__["extension_modules"], "utils")]
    sys.path.extend(folder for folder in folders if folder not in sys.path)
    try:
        importlib.import_module("saltern.runs.speed_ups").install(__opts__)
    except Exception as error:
        logging.getLogger(__name__).debug("State runs go as on plain Salt: %r", error)
    return {}
