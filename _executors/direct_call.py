"""Salt's default executor, behind the platforms that the settings assign to a function.

It has the name of Salt's own, and so replaces it with no configuration. Without it a minion can run
nothing, not even a sync. So it needs nothing but Salt, and Salt turns to the `saltern_spare_` link
if a sync has left this file half written.
"""

from __future__ import annotations

import logging
import os
import sys
from typing import Any

from salt.exceptions import CommandExecutionError

log = logging.getLogger(__name__)

__virtualname__ = "direct_call"


def __virtual__() -> str:
    return __virtualname__


def execute(opts: Any, data: Any, func: Any, args: Any, kwargs: Any) -> Any:
    """Call the function, unless it is refused. For example, with this pillar only Linux runs `pkg`.

    .. code-block:: yaml

        saltern:
          module_platforms:
            pkg: [linux]
    """
    try:
        _admit(opts, str(getattr(func, "name", None) or data.get("fun")), func)
    except CommandExecutionError:
        raise
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        log.warning("Saltern's platform check cannot run (%s). Run saltutil.sync_all.", cause)
    return func(*args, **kwargs)


def _admit(opts: Any, name: str, function: Any) -> None:
    # Salt leaves out the folders that did not exist when this process started.
    folders = [*opts["utils_dirs"], os.path.join(opts["extension_modules"], "utils")]
    sys.path.extend(folder for folder in folders if folder not in sys.path)
    from saltern.platforms import InvalidPlatform, Minion, sync

    if name.startswith("state."):
        for warning in sync.warnings(opts):
            log.warning("%s", warning)
    minion = Minion(opts.get("grains") or {}, opts, opts.get("pillar"))
    objection = minion.check_function("module", name, function)
    if objection and objection.status:
        raise InvalidPlatform(objection.message)
    if objection:
        log.warning("%s", objection.message)
