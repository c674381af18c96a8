"""gitstack's copy of one remote, which compiles read while another process updates it.

mirror.git/          the fetched objects
refs.json            each branch's and tag's commit after the last good fetch
checkouts/<commit>/  immutable, and complete once visible
asked                its time is when a fetch was last started
"""

import contextlib
import dataclasses
import hashlib
import json
import logging
import os
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import Any

from saltern.common import disk
from saltern.common.git import GitError, Remote, Repository
from saltern.pillar.sources import files

log = logging.getLogger(__name__)

FORMAT = 1
# A compile that began on a commit may still be reading it after its branch has moved on.
KEEP_RETIRED_SECONDS = 3600
OVERDUE_SECONDS = 3600

_UPDATE = (
    "import sys; sys.path.insert(0, sys.argv[1]); "
    "from saltern.pillar.stacks.mirror import update_from_stdin; update_from_stdin()"
)

_pollers: set[tuple[int, Path]] = set()
_warned: dict[Path, float] = {}


@dataclasses.dataclass(frozen=True)
class Mirror:
    folder: Path
    remote: Remote

    @classmethod
    def of(cls, cachedir: str, remote: Remote) -> "Mirror":
        name = hashlib.sha256(str(remote).encode()).hexdigest()[:24]
        return cls(Path(cachedir, "saltern", "gitstack", name), remote)

    @property
    def repository(self) -> Repository:
        return Repository(self.folder / "mirror.git")

    def record(self) -> dict[str, Any]:
        """`refs` if a fetch ever succeeded; `tried`, and `error` if the last one failed."""
        return disk.read_record(self.folder / "refs.json", FORMAT)

    def checkout(self, commit: str) -> Path:
        """The commit's files. This takes no lock that a fetch holds while it waits."""
        destination = self.folder / "checkouts" / commit
        if not destination.exists():
            with disk.locked(self.folder / "checkout.lock"):
                self.repository.checkout(commit, destination)
        return destination

    def update(self, *, wait: bool = True) -> None:
        """Fetch, and record how it went. Those who waited for a fetch share its outcome."""
        began = time.time()
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with disk.locked(self.folder / "fetch.lock", wait=wait) as held:
            record = self.record()
            if not held or began < record.get("tried", 0) <= time.time():
                return
            (self.folder / "asked").touch()
            try:
                self.repository.fetch(self.remote, tags=True)
                record.update(refs=self._refs(), error=None)
                record["retired"] = self._retire(record)
            except GitError as error:
                record["error"] = str(error)
            disk.write_record(self.folder / "refs.json", FORMAT, {**record, "tried": time.time()})

    def keep_fresh(self, interval: float, *, poll: bool) -> None:
        """Start a fetch if one is due, without waiting. With `poll`, do so from now on."""
        self._start_update_after(interval)
        if poll and (os.getpid(), self.folder) not in _pollers:
            _pollers.add((os.getpid(), self.folder))
            threading.Thread(target=self._poll, args=(interval,), daemon=True).start()

    def warn_if_failing(self, record: dict[str, Any], interval: float) -> None:
        problem, age = record.get("error"), time.time() - record["tried"]
        # A background fetch that dies, as on a full disk, leaves no error behind.
        if not problem and age > interval + OVERDUE_SECONDS:
            problem = f"{self.remote} was last fetched {age / 60:.0f} minutes ago"
        if problem and _warned.get(self.folder) != record["tried"]:
            _warned[self.folder] = record["tried"]
            log.warning("gitstack serves the last good commit: %s", problem)

    def _poll(self, interval: float) -> None:
        # Otherwise the first compile after a quiet night would serve yesterday's commit.
        try:
            while self.folder.exists():
                self._start_update_after(interval)
                time.sleep(max(interval / 4, 1))
        finally:
            _pollers.discard((os.getpid(), self.folder))

    def _start_update_after(self, interval: float) -> None:
        asked = self.folder / "asked"
        last = files.status(str(asked))
        if last and 0 <= time.time() - last.st_mtime < interval:
            return
        job = {"folder": str(self.folder), "remote": dataclasses.asdict(self.remote)}
        try:
            asked.touch()
            # A process, because a thread would end with `salt-call` before it had fetched.
            process = subprocess.Popen(
                [sys.executable, "-c", _UPDATE, str(Path(__file__).parents[3])],
                cwd="/",
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
            assert process.stdin
            with process.stdin:
                process.stdin.write(json.dumps(job).encode())
        except OSError as error:
            log.warning("gitstack cannot start a fetch of %s: %s", self.remote, error)
        else:
            threading.Thread(target=process.wait, daemon=True).start()

    def _refs(self) -> dict[str, str]:
        # An annotated tag has a third field: the commit that it points at.
        lines = self.repository.git(
            "for-each-ref", "--format=%(refname) %(objectname) %(*objectname)"
        )
        rows = (line.rstrip(" ").split(" ") for line in lines.split("\n") if line)
        return {row[0]: row[-1] for row in rows}

    def _retire(self, record: dict[str, Any]) -> dict[str, float]:
        """Delete checkouts that no ref has named for a while. Return since when for the rest."""
        retired, current = {}, set(record["refs"].values())
        for checkout in self.folder.glob("checkouts/*"):
            if checkout.name in current:
                continue
            since = record.get("retired", {}).get(checkout.name, time.time())
            if time.time() - since < KEEP_RETIRED_SECONDS:
                retired[checkout.name] = since
                continue
            with contextlib.suppress(OSError):
                shutil.rmtree(checkout.rename(checkout.with_name(f".old-{time.time_ns()}")))
        return retired


def update_from_stdin() -> None:
    """The background process. Credentials come on standard input, which is private."""
    job = json.load(sys.stdin)
    if Path(job["folder"]).exists():
        Mirror(Path(job["folder"]), Remote(**job["remote"])).update(wait=False)
