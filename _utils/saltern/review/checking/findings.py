"""What `check` can find."""

from typing import NamedTuple

from saltern.review.problem import Problem

# Each kind with its heading, in the order of the report. Any error fails the check.
ERRORS = {
    "broken": "Does not compile",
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


class Finding(NamedTuple):
    kind: str
    problem: Problem


def at(kind: str, file: str, line: int | None, message: str) -> Finding:
    return Finding(kind, Problem(file, line or 0, message))
