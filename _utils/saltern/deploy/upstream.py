"""The remote during one refresh: what it offers, and the mirror that follows it."""

from collections.abc import Mapping
from typing import Any

from saltern.common import git
from saltern.common.options import option
from saltern.deploy import branches
from saltern.deploy.repair import seals
from saltern.deploy.site import Site, remote_of


class Upstream:
    """One answer of the remote. `base` is the branch to serve as base."""

    def __init__(self, opts: Mapping[str, Any], last_base: str | None) -> None:
        self._mirror, self._remote = Site.of(opts).mirror, remote_of(opts)
        self.globs = branches.allowed(opts)
        self._listing = git.ask(self._remote, *self.globs)
        self.refs = self._listing.refs
        wishes = option(opts, "base_branch"), self._listing.default, last_base
        self.base = branches.choose_base(self.refs, *wishes)

    def fetch_base(self) -> str:
        """Base comes alone, so that no other branch can slow its fetch or make it fail."""
        ref = git.HEADS + self.base
        return self._mirror.follow(self._remote, self._listing, ref)[ref]

    def fetch_all(self) -> None:
        self._mirror.follow(self._remote, self._listing, *self.globs)

    def fetched(self) -> dict[str, str]:
        """The commit of each ref, as far as the mirror has it."""
        found = self._mirror.refs(*self.globs).items()
        return {ref: self._listing.tagged.get(target, target) for ref, target in found}


def mend_mirror(site: Site) -> None:
    """Drop a damaged mirror, so that it is fetched again. Git's check is too slow to run always."""
    if site.mirror.git_dir.exists() and seals.damage(site.mirror.git_dir):
        site.mirror.discard_if_damaged()


def seal_mirror(site: Site, *, has_failed: bool) -> None:
    """A failing disk changes a file and not its time, so git's failure is a cause too."""
    if site.mirror.git_dir.exists() and not (has_failed and site.mirror.discard_if_damaged()):
        seals.seal(site.mirror.git_dir)
