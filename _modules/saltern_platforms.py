"""Show where this minion's states and modules are declared to run."""

from __future__ import annotations

from typing import Any

from saltern.common.options import unwrap
from saltern.platforms import Minion, declare

__virtualname__ = "saltern"

declare("any")


def __virtual__() -> str:
    return __virtualname__


def platforms(saltenv: str | None = None) -> dict[str, Any]:
    """List what is declared, undeclared and refused here. No SLS is rendered.

    The lists cover every SLS of the environment (by default the minion's, or `base`), the
    functions of synced modules, and what the settings declare for other modules. `problems` names
    the parts of the check that did not arrive, or that do not work on this Salt.

    CLI Example:

    .. code-block:: bash

        salt '*' saltern.platforms
        salt web1 saltern.platforms saltenv=feature/x
    """
    from saltern.common import environments
    from saltern.platforms import audit

    opts = unwrap(__opts__)
    minion = Minion(unwrap(__grains__), opts, unwrap(__pillar__))
    environment = environments.validate(saltenv or opts.get("saltenv") or "base")
    return audit.report(minion, opts, environment, unwrap(__proxy__))
