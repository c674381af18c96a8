"""Print nothing. Salt 3008 no longer has its outputter `quiet`."""

from typing import Any


def output(data: Any, **_: Any) -> str:
    """A master prints what a runner returns to a minion, unless the runner chooses this.

    .. code-block:: bash

        salt-run saltern.refresh --out=saltern_quiet
    """
    return ""
