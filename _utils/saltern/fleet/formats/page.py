"""The report as one page that needs no other file and no server."""

import base64
import hashlib
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from saltern.fleet.formats.export import name_of
from saltern.fleet.records import DAYS_CHARTED, LETTERS


def as_html(report: Mapping[str, Any]) -> str:
    """The data is JSON, which the script shows as text. The page's policy lets nothing else run."""
    # A state that fails on every minion is written once.
    states: dict[tuple[str, str], int] = {}
    minions = []
    for minion, row in report["minions"].items():
        own = ((state["result"], name_of(state)) for state in row["failing"] + row["changed"])
        facts = {key: value for key, value in row.items() if key not in ("failing", "changed")}
        numbers = [states.setdefault(state, len(states)) for state in own]
        minions.append({**facts, "id": minion, "states": numbers})
    data = {
        **{key: report[key] for key in ("time", "target", "commit", "held", "counts", "notes")},
        "by": report["by"],
        "groups": [group for group in report["groups"] if "counts" in group],
        "minions": minions,
        "states": list(states),
        "letters": LETTERS,
        "days": DAYS_CHARTED,
    }
    script, style, frame = (
        Path(__file__).with_suffix(kind).read_text(encoding="utf-8")
        for kind in (".js", ".css", ".html")
    )
    parts = {
        "POLICY": f"default-src 'none'; script-src {_hash(script)}; style-src {_hash(style)}",
        "STYLE": style,
        "SCRIPT": script,
        "DATA": json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    }
    return re.sub(r"@([A-Z]+)@", lambda name: parts[name[1]], frame)


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
