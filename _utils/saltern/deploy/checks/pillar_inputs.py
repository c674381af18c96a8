"""Whether a commit is worth a new pillar for every minion. The gate does not rely on this guess."""

from collections.abc import Collection, Mapping

from saltern.common import git
from saltern.deploy.checks import links

# Outside a comment: a path that leaves pillar/, or a function that reads from the file server.
_READS_ELSEWHERE = (
    r"^[^#]*(\.\./|(states|docs|test)/|(cp|slsutil|defaults)\.|(import|include|from).*salt://)"
)


def may_have_changed(
    mirror: git.Repository, commit: str, files: Mapping[str, git.Entry], changed: Collection[str]
) -> bool:
    if not changed or not all(map(_is_seldom_read, changed)):
        return bool(changed)
    if any(entry.mode == git.LINK and not links.is_served(path) for path, entry in files.items()):
        return True
    try:
        mirror.git("grep", "-qE", _READS_ELSEWHERE, commit, "--", "pillar")
    except git.GitError:
        return False
    return True


def _is_seldom_read(path: str) -> bool:
    if path.startswith("states/"):
        return not path.startswith("states/_")
    return path.startswith(("docs/", "test/")) or (path.endswith(".md") and "/" not in path)
