"""Print the answers of saltern.report, saltern.rollout and saltern.history for people."""

import os
from typing import Any

from saltern.fleet.formats import text


def output(data: dict[str, Any], **_: Any) -> str:
    """Write an answer as text. The runners choose this outputter themselves.

    .. code-block:: bash

        salt-run saltern.report
        salt-run saltern.report --out=json
    """
    if "error" in data:
        return f"saltern: {data['error']}"
    if "text" in data:
        return data["text"]
    return text.render(data, colour=bool(__opts__.get("color")) and not os.environ.get("NO_COLOR"))
