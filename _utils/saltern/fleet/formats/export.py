"""The report for other programs: CSV and Prometheus's text format."""

import csv
import io
import re
import time
from collections.abc import Iterable, Mapping
from typing import Any

from saltern.fleet import report as reporting
from saltern.fleet.returns import CHANGED, DRIFTED, FAILED, State
from saltern.review.report import wording

# Minions choose these labels, and each new one costs Prometheus a series.
MOST_SERIES = 1000

Report = Mapping[str, Any]


def as_csv(report: Report) -> str:
    """The rows of the view that was asked for."""
    rows: list[list[Any]]
    if report["by"] in (None, "minion"):
        rows = [["minion", "status", "commit", "time", "jid", FAILED, DRIFTED, CHANGED, "failing"]]
        for minion, row in report["minions"].items():
            counts = (row["counts"].get(result, 0) for result in (FAILED, DRIFTED, CHANGED))
            failing = "; ".join(map(name_of, row["failing"]))
            facts = row["status"], row["commit"], row["time"] and iso(row["time"]), row["jid"]
            rows.append([minion, *facts, *counts, failing])
    elif report["by"] in ("state", "sls"):
        fields = State._fields if report["by"] == "state" else ("result", "sls")
        rows = [[*fields, "minion"]]
        rows += [[*map(g.get, fields), m] for g in report["groups"] for m in g["minions"]]
    else:
        rows = [[report["by"], *reporting.STATUSES]]
        rows += [[group["name"], *group["counts"].values()] for group in report["groups"]]
    text = io.StringIO()
    csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC).writerows(
        [_cell(value) if isinstance(value, str) else value for value in row] for row in rows
    )
    return text.getvalue()


def as_prometheus(report: Report) -> str:
    rows = report["minions"].items()
    groups = [group for group in report["groups"] if "counts" in group][:MOST_SERIES]
    failures = reporting.failures(report["minions"])[:MOST_SERIES]
    return "".join(
        [
            _gauge(
                "report_timestamp_seconds", "When this report was made.", [({}, report["time"])]
            ),
            _gauge("base_held", "Whether a rollback holds base.", [({}, int(report["held"]))]),
            _gauge(
                "minions",
                "How many minions have each status.",
                (({"status": status}, count) for status, count in report["counts"].items()),
            ),
            _gauge(
                "minion_status",
                "The status of each minion.",
                (({"minion": minion, "status": row["status"]}, 1) for minion, row in rows),
            ),
            _gauge(
                "minion_last_run_timestamp_seconds",
                "When each minion's last highstate ended.",
                (({"minion": minion}, row["time"]) for minion, row in rows if row["time"]),
            ),
            _gauge(
                "state_minions",
                "On how many minions a state failed or has drifted.",
                (({key: f[key] for key in State._fields}, len(f["minions"])) for f in failures),
            ),
            _gauge(
                "group_minions",
                "How many minions of each group have each status.",
                (
                    ({"by": report["by"], "group": group["name"], "status": status}, count)
                    for group in groups
                    for status, count in group["counts"].items()
                ),
            ),
        ]
    )


def name_of(state: Mapping[str, Any]) -> str:
    """A failure in one line."""
    function = state.get("function") and f"({state['function']})"
    what = " ".join(filter(None, [state.get("id"), function]))
    return ": ".join(filter(None, [state["sls"], what, state.get("cause")])) or "the whole run"


def iso(moment: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(moment))


def _cell(text: str) -> str:
    """To a spreadsheet these begin a formula, and in some languages a semicolon begins a cell."""
    return re.sub(r"(^|;)( *)(?=[-=+@])", r"\1\2'", wording.printable(text))


def _gauge(name: str, meaning: str, samples: Iterable[tuple[Mapping[str, str], int]]) -> str:
    lines = [f"# HELP saltern_{name} {meaning}\n# TYPE saltern_{name} gauge\n"]
    for labels, value in samples:
        pairs = ",".join(f'{key}="{_label(text)}"' for key, text in labels.items())
        lines.append(f"saltern_{name}{pairs and f'{{{pairs}}}'} {value}\n")
    return "".join(lines)


def _label(text: str) -> str:
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
