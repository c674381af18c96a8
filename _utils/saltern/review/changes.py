"""Which minions a commit would change, for a rollout and for the report."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from saltern.review.compile import workers
from saltern.review.diffing.comparison import Comparison
from saltern.review.sources import fleet, tree
from saltern.review.states import possible

_CHANGES = ("states", "files", "maybe", "broken", "mended")


def changed_minions(
    opts: Mapping[str, Any], old: Path, new: Path, environment: str, minion_ids: Iterable[str]
) -> dict[str, str]:
    """`changed` or `unknown` for each minion to which the two checkouts may not be the same.

    Our own formulas do not make a minion unknown, since it is known what they read.
    """
    opts = tree.master_options(opts["conf_file"])
    minions = replace(fleet.of_master(opts), ids=sorted(minion_ids))
    found: dict[str, str] = {}
    with tree.scratch() as space:
        before, after = (tree.mount(opts, space, environment, side) for side in (old, new))
        compare = Comparison(before, after, minions, False)
        for batch in workers.spread(compare, len(minions.ids)):
            for (what, subject), members in batch.changes.items():
                if what in _CHANGES:
                    found |= dict.fromkeys(minions.named(members), "changed")
                elif what == "failing" or (what == "unknown" and not possible.is_ours(subject.sls)):
                    found = dict.fromkeys(minions.named(members), "unknown") | found
    return found
