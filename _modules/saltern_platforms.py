"""Show where this minion's states and modules are declared to run."""

from typing import Any

from saltern.common import environments
from saltern.common.options import unwrap
from saltern.platforms import Minion, audit, declare

__virtualname__ = "saltern"

declare("any")


def __virtual__() -> str:
    return __virtualname__


def platforms(saltenv: str | None = None) -> dict[str, Any]:
    """List what is declared, undeclared and refused here. No SLS is rendered.

    The lists cover every SLS of the environment (by default the minion's, or `base`), the
    functions of synced modules, and what the settings declare for other modules.

    CLI Example:

    .. code-block:: bash

        salt '*' saltern.platforms
        salt web1 saltern.platforms saltenv=feature/x
    """
    opts = unwrap(__opts__)
    minion = Minion(unwrap(__grains__), opts, unwrap(__pillar__))
    environment = environments.validate(saltenv or opts.get("saltenv") or "base")
    return audit.report(minion, opts, environment, unwrap(__proxy__))
