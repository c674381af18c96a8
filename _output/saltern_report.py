"""Print the reports of saltern.explain, render, diff and check for people."""

import json
import os
from typing import Any

from saltern.review.report import show


def output(data: dict[str, Any], **_: Any) -> str:
    """Write a report as text or Markdown. The runners choose this outputter themselves.

    .. code-block:: bash

        salt-run saltern.check
        salt-run saltern.check --out=json
    """
    if "error" in data:
        return f"saltern: {data['error']}"
    if "report" not in data:
        return json.dumps({key: data[key] for key in data if key != "outputter"}, indent=1)
    colour = bool(__opts__.get("color")) and not os.environ.get("NO_COLOR")
    return show.render(data, colour=colour, flag="{}=True", **data.get("style", {}))
