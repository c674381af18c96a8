"""Which SLS files a commit can reach, so that the gate renders no others.

Each run of the gate leaves a record of the files that each SLS read. It holds for a minion as long
as its grains, its pillar and its top data stay the same.
"""

import contextlib
import hashlib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from saltern.common import disk
from saltern.compat import versions
from saltern.errors import SalternError
from saltern.review.compile.compiler import Compiled
from saltern.review.sources.fleet import Fleet
from saltern.review.sources.tree import Tree
from saltern.review.states.highstate import Highstate, Renderer
from saltern.review.states.inputs import file_server
from saltern.review.states.inputs.minion import pack

FORMAT = 1


@dataclass
class Record:
    """A digest for each sound minion, and the questions about files for each assigned SLS."""

    minions: dict[str, str] = field(default_factory=dict)
    reads: dict[Any, set[Any]] = field(default_factory=lambda: defaultdict(set))

    def add(self, other: "Record") -> None:
        self.minions |= other.minions
        for name, questions in other.reads.items():
            self.reads[name] |= questions

    @classmethod
    def load(cls, path: Path) -> "Record":
        """One that is missing or damaged is empty, and so costs only time."""
        with contextlib.suppress(OSError, SalternError, LookupError, TypeError, ValueError):
            stored = disk.read_record(path, FORMAT)
            reads = {tuple(name): {*map(tuple, asked)} for name, asked in stored["reads"]}
            return cls(dict(stored["minions"]), defaultdict(set, reads))
        return cls()

    def save(self, path: Path, beside: Path) -> None:
        """Keep this record and the one `beside` it, which is for the commit in service."""
        reads = [(name, list(asked)) for name, asked in self.reads.items()]
        with contextlib.suppress(OSError):
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            for other in {*path.parent.iterdir()} - {beside}:
                other.unlink()
            disk.write_record(path, FORMAT, {"minions": self.minions, "reads": reads})


def record_path(opts: Any, env: str, checkout: Path) -> Path:
    return Path(opts["cachedir"], "saltern", "gate", env.replace("/", "%"), checkout.name)


class Reach:
    """Renders as little of the new tree as shows whether a minion's states are sound."""

    def __init__(self, old: Tree, new: Renderer, fleet: Fleet, record: Record) -> None:
        self._new, self._old = new, Renderer(old, fleet, new.cases)
        changed = file_server.differing(self._old.master.files, new.master.files)
        # Modules decide which functions and arguments exist.
        self._known = {} if any(name.startswith("_") for _, name in changed) else record.minions
        self._reached = {
            sls
            for sls, asked in record.reads.items()
            if any(file_server.touches(question, changed) for question in asked)
        }
        self._noted: set[Any] = set()

    def states(self, compiled: Compiled, record: Record) -> tuple[Highstate | None, bool]:
        """The highstate unless it is known to be sound, and whether the pillar is as it was."""
        minion, assigned = compiled.grains["id"], self._new.assigned(compiled)
        own = pack([versions.VERSION, self._new.master.settings, assigned, compiled.grains])
        digest = hashlib.sha256(own + pack(compiled.pillar)).hexdigest()
        is_same = self._known.get(minion) == digest
        reached = [name for name in assigned if name in self._reached]
        run = self._in_part(compiled, reached) if is_same else None
        is_sound, run = bool(run), run or self._new.highstate(compiled)
        if not run.has_errors:
            record.minions[minion] = digest
        self._note(run, record)
        return None if is_sound else run, is_same

    def _in_part(self, compiled: Compiled, names: list[Any]) -> Highstate | None:
        """These SLS alone, if they are sound and fit into the rest of the highstate as before."""
        run = self._new.highstate(compiled, names, joined=False)
        before = self._old.read(compiled, names)
        both = *run.finished, *before.finished
        if run.has_errors or any(each.reaches_out or each.unknown for each in both):
            return None
        return run if _shapes(run) == _shapes(before) else None

    def _note(self, run: Highstate, record: Record) -> None:
        tops = {name: _top(run, name) for name in run.sls}
        # An `extend` mixes its SLS with any other.
        everywhere = [tops[name] for name, sls in run.sls.items() if sls.reaches_out]
        for name, asked in run.questions():
            for top in (tops[name], *everywhere):
                if (top, asked) not in self._noted:
                    self._noted.add((top, asked))
                    record.reads[top].update(file_server.about_files(asked))


def _top(run: Highstate, name: Any) -> Any:
    return (name, *run.included_from[name])[-1]


def _shapes(run: Highstate) -> Iterable[bytes]:
    return [each.shape for each in run.finished]
