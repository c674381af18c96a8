"""What was served and refused, when, and why: one line of JSON for each step."""

import contextlib
import json
import time
from collections import Counter
from typing import Any, NamedTuple

from saltern.common import disk, git
from saltern.deploy.site import BASE, Site
from saltern.errors import SalternError, suggestion

FORMAT = 1
# For base, and as many again for all the other environments together.
STEPS_KEPT = 2000
SERVED, REFUSED, REMOVED = "served", "refused", "removed"
ROLLED_BACK, RESUMED = "rolled back", "resumed"

_FILE = "history.jsonl"


class Step(NamedTuple):
    time: float
    env: str
    action: str
    commit: str | None
    # The commit that was in service before.
    old: str | None
    reason: str


def note(
    site: Site, env: str, action: str, commit: str | None, old: str | None, reason: str = ""
) -> None:
    """A deploy goes on even if this cannot be written."""
    with contextlib.suppress(OSError), open(site.store / _FILE, "a", encoding="ascii") as stream:
        stream.write(_line(Step(time.time(), env, action, commit, old, reason)))


def steps(site: Site) -> list[Step]:
    """The newest first. A line that was cut off is left out."""
    found = []
    with contextlib.suppress(FileNotFoundError):
        for line in reversed((site.store / _FILE).read_bytes().splitlines()):
            with contextlib.suppress(ValueError, TypeError, KeyError):
                facts = json.loads(line)
                if facts["format"] == FORMAT:
                    found.append(Step(*(facts[name] for name in Step._fields)))
    return found


def trim(site: Site) -> None:
    """Drop the oldest steps. The caller holds the refresh's lock."""
    every, seen, kept = steps(site), Counter[bool](), []
    for step in every:
        seen[step.env == BASE] += 1
        kept += [step] * (seen[step.env == BASE] <= STEPS_KEPT)
    if len(kept) < len(every):
        disk.write_atomically(site.store / _FILE, "".join(map(_line, reversed(kept))), 0o644)


def served(site: Site, env: str | None = None) -> set[str]:
    """The commits that have been in service here. The mirror has others, which nobody trusts."""
    own = [step for step in steps(site) if env in (None, step.env)]
    commits = [step.old for step in own] + [step.commit for step in own if step.action != REFUSED]
    commits += [commit for name, commit in site.deployed().items() if env in (None, name)]
    return set(filter(None, commits))


def last_good(site: Site) -> str | None:
    """The commit that base had before this one, unless that was rolled back too."""
    unwanted = {None, site.deployed().get(BASE)}
    for step in steps(site):
        if step.env == BASE and step.action in (SERVED, ROLLED_BACK):
            unwanted |= {step.old} if step.action == ROLLED_BACK else set()
            for commit in (step.commit, step.old):
                if commit not in unwanted:
                    return commit
    return None


def listing(site: Site, env: str | None, last: int) -> list[dict[str, Any]]:
    """The newest steps, each with the subject of its commit."""
    if type(last) is not int or last < 1:
        raise SalternError(f"last must be a number above 0, not {last!r}")
    every = steps(site)
    known = {BASE, *site.deployed(), *(step.env for step in every)}
    if env is not None and env not in known:
        raise SalternError(f"there has been no environment {env!r}.{suggestion(env, known)}")
    shown = [step for step in every if env in (None, step.env)][:last]
    subjects = {}
    if commits := {step.commit for step in shown if step.commit}:
        with contextlib.suppress(git.GitError):
            log = site.mirror.git(
                "log", "--no-walk", "--ignore-missing", "--format=%H %s", *commits
            )
            text = log.encode(errors="replace").decode()
            subjects = dict(line.partition(" ")[::2] for line in text.split("\n"))
    return [{**step._asdict(), "subject": subjects.get(step.commit or "", "")} for step in shown]


def _line(step: Step) -> str:
    """The line end comes first, so that a line that was cut off does not spoil the next."""
    return "\n" + json.dumps({"format": FORMAT, **step._asdict()})
