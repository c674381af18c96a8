"""A site takes a later release, and keeps what is its own."""

import pytest

from support import write_tree
from support.manual import examples
from support.repository import commit_all, git

AUTHOR = {
    f"GIT_{role}_{field}": "admin"
    for role in ("AUTHOR", "COMMITTER")
    for field in ("NAME", "EMAIL")
}
OWN = {
    "states/nginx/init.sls": "# platforms: [linux]\nnginx: pkg.installed\n",
    "pillar/nginx.sls": "nginx: {port: 8443}\n",
    "_modules/ours.py": "def answer():\n    return 42\n",
}


def append(path, text):
    path.write_text(path.read_text() + text)


def prepend(path, text):
    path.write_text(text + path.read_text())


def make_it_ours(site):
    write_tree(site, OWN)
    append(site / "states/top.sls", "  'web*':\n    - nginx\n")
    commit_all(site)


def release_again(upstream):
    """Add a file, remove one, and change one that the site has changed too."""
    write_tree(upstream, {"_utils/saltern/later.py": "LATER = True\n"})
    (upstream / "docs/install.md").unlink()
    prepend(upstream / "states/top.sls", "# From the later release.\n")
    commit_all(upstream)


def assert_has_both(site):
    assert {name: (site / name).read_text() for name in OWN} == OWN
    top = (site / "states/top.sls").read_text()
    assert top.startswith("# From the later release.") and top.endswith("- nginx\n")
    assert (site / "_utils/saltern/later.py").exists()
    assert not (site / "docs/install.md").exists()
    assert git(site, "status", "--porcelain") == ""


def test_a_clone_takes_a_later_release(by_wheel, source, tmp_path):
    git(tmp_path, "clone", source, "upstream")
    git(tmp_path, "init", "--bare", "--initial-branch=main", "origin.git")
    urls = {"SALTERN_URL": tmp_path / "upstream", "SITE_URL": tmp_path / "origin.git"}
    [start] = examples("docs/install.md", "Start from a clone")
    by_wheel.run(start, cwd=tmp_path, **urls)
    make_it_ours(tmp_path / "site")
    release_again(tmp_path / "upstream")

    for script in examples("docs/install.md", "Take a later release into a clone"):
        by_wheel.run(script, cwd=tmp_path / "site", **AUTHOR)

    git(tmp_path, "clone", "origin.git", "server")
    assert_has_both(tmp_path / "server")
    assert git(tmp_path / "origin.git", "branch") == "* main"


@pytest.fixture(scope="module")
def later(fresh, source):
    environment = fresh()
    git(environment.folder, "clone", source, "upstream")
    release_again(environment.folder / "upstream")
    environment.run("pip install ./upstream")
    return environment


@pytest.fixture
def site(by_wheel, tmp_path):
    by_wheel.run("saltern init .", cwd=tmp_path)
    make_it_ours(tmp_path)
    return tmp_path


def test_a_site_from_the_wheel_takes_a_later_release_once(later, site):
    [script] = examples("docs/install.md", "Take a later release into such a site")
    assert "Merged" in later.run(script, cwd=site)
    assert_has_both(site)
    merged = git(site, "rev-parse", "HEAD")
    assert "has this release already" in later.run(script, cwd=site)
    assert git(site, "rev-parse", "HEAD") == merged


def test_a_conflict_is_named_and_can_be_undone(later, site):
    prepend(site / "states/top.sls", "# Ours.\n")
    commit_all(site)
    assert "changed states/top.sls" in later.run("saltern init --upgrade .", cwd=site, status=2)
    git(site, "merge", "--abort")
    assert (site / "states/top.sls").read_text().startswith("# Ours.")


def test_work_that_is_not_committed_stops_an_upgrade(later, site):
    append(site / "pillar/nginx.sls", "draft: true\n")
    assert "not committed" in later.run("saltern init --upgrade .", cwd=site, status=2)
    assert git(site, "status", "--porcelain") == "M pillar/nginx.sls"


def test_a_site_is_not_taken_for_its_own_release(later, site):
    script = "SALTERN_PYTHON=python bin/saltern init --upgrade ."
    assert "the site's own" in later.run(script, cwd=site, status=2)


def test_a_clone_is_sent_to_git_pull(later):
    assert "git pull" in later.run("saltern init --upgrade upstream", status=2)
