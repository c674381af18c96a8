"""What `check` can find."""

from collections.abc import Collection
from typing import Any, NamedTuple

from saltern.errors import SalternError, suggestion
from saltern.review.problem import Problem

# Each kind with its heading, in the order of the report. Any error fails the check.
ERRORS = {
    "broken": "Does not compile",
    "no-render": "SLS files that do not render",
    "malformed": "Malformed states",
    "conflict": "IDs that are used twice",
    "bad-requisite": "Requisites and `extend` entries that name nothing",
    "cycle": "Requisites that form a cycle",
    "bad-template": "Managed files that do not render",
    "missing-source": "Sources that do not exist",
    "misspelt": "State functions and arguments that do not exist",
    "no-deploy": "The deploy refuses this",
    "wipe-out": "Pillar that would be wiped out",
    "bad-setting": "Settings in pillar `salt` that do not work",
    "no-state": "States that do not exist",
    "bad-header": "Platform headers that do not work",
    "refused": "States that the minion's platform would refuse",
}
WARNINGS = {
    "no-source": "External pillars that are not installed, which Salt skips in silence",
    "unknown": "Could not be judged here",
    "extension": "States that only a minion's own extensions or release of Salt could have",
    "no-file": "Names that match no file",
    "no-nodegroup": "Nodegroups that do not exist, and so match no minion",
    "quirk": "Rarely what was meant",
    "grain-match": "Pillar chosen by grains alone: any minion can claim them, so keep secrets out",
    "identity-match": "Globs that an identity could match: its parent chooses the rest of its id",
    "requisite": "Requisites across platforms: only `sls:` survives a refusal",
    "no-header": "SLS files without a `# platforms: [...]` header",
    "unused": "Pillar files that no known minion loads",
}
KINDS = ERRORS | WARNINGS
# A wipe-out may be meant, and is then deployed by force.
IGNORABLE = (*WARNINGS, "wipe-out")
PASSED, FAILED = 0, 1


class Finding(NamedTuple):
    kind: str
    problem: Problem


def at(kind: str, file: str, line: int | None, message: str) -> Finding:
    return Finding(kind, Problem(file, line or 0, message))


def stops_highstate(kind: str) -> bool:
    """Whether this fault in states keeps them all from running, and not only its own."""
    return kind in ERRORS and kind not in ("bad-template", "missing-source", "misspelt")


def require_ignorable(kinds: Collection[str]) -> None:
    for kind in kinds:
        if kind not in IGNORABLE:
            known, hint = ", ".join(IGNORABLE), suggestion(kind, IGNORABLE)
            raise SalternError(f"{kind!r} is not a kind of warning: {known}.{hint}")


def tally(listed: list[dict[str, Any]], ignore: Collection[str], strict: bool) -> dict[str, Any]:
    """The part of a report that has the findings, and the exit code that follows from them."""
    kinds = [kind for kind in KINDS if kind not in ignore]
    errors, warnings = (
        [each for kind in kinds if kind in table for each in listed if each["kind"] == kind]
        for table in (ERRORS, WARNINGS)
    )
    code = FAILED if errors or (strict and warnings) else PASSED
    return {"errors": errors, "warnings": warnings, "retcode": code}
