"""gitstack against real repositories, on disk and behind a login on loopback."""

import base64
import functools
import http.server
import threading

import pytest
import yaml

from saltern.common import disk
from saltern.common.git import Remote
from saltern.pillar import PillarError, Request
from saltern.pillar.stacks import gitstack, mirror
from support import eventually, write_tree
from support.manual import examples
from support.pillar import GRAINS, MINION
from support.repository import git

STACK = {"stack": "stack.cfg"}


def commit(folder, files, branch="master"):
    if not folder.exists():
        git(folder.parent, "init", "-q", "-b", branch, folder)
    git(folder, "checkout", "-qB", branch)
    write_tree(folder, files)
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "Change")
    return git(folder, "rev-parse", "HEAD")


@pytest.fixture
def remote(tmp_path):
    commit(tmp_path / "remote", {"stack.cfg": "a.yml", "a.yml": "v: 1"})
    return tmp_path / "remote"


@pytest.fixture
def compiled(tmp_path):
    """Compile as a master would, but with no fetch in the background unless options ask for it."""

    def run(*remotes, single=None, **options):
        opts = {"cachedir": str(tmp_path / "cache"), "git_pillar_update_interval": 9999, **options}
        return gitstack.compile(Request(MINION, {}, opts, GRAINS), remotes, single)

    return run


def mirror_of(remote):
    return mirror.Mirror.of(str(remote.parent / "cache"), Remote(str(remote)))


def test_a_grain_adds_no_entry(tmp_path):
    commit(tmp_path / "remote", {"stack.cfg": "roles/{{ __grains__.role }}", "db1": "secret: 1"})
    opts = {"cachedir": str(tmp_path / "cache"), "git_pillar_update_interval": 9999}
    request = Request(MINION, {}, opts, {"role": "web\ndb1"})
    with pytest.raises(PillarError, match=r"stack\.cfg: a grain with a line break"):
        gitstack.compile(request, [{str(tmp_path / "remote"): [STACK]}])


def test_the_manuals_example_through_salt(site):
    loop = "{% for role in pillar.roles %}roles/{{ role }}\n{% endfor %}"
    commit(site.root / "pillar.git", {"stack.cfg": loop, "roles/db": "l: [main]"}, "main")
    commit(site.root / "pillar.git", {"roles/db": "l: [branch]"}, "feature/x")
    secrets = site.root / "secrets.git"
    commit(secrets, {"pillar/debian.cfg": "s", "pillar/s": "l: ['{{ stack.l[0] }}-${roles:0}']"})
    git(secrets, "tag", "-am", "Release", "v2")
    commit(secrets, {"pillar/s": "l: [untagged]"})
    text = examples("docs/stack.md", "gitstack")[0]
    config = yaml.safe_load(text.replace("https://git.example.org/ops", str(site.root)))
    options = {"saltern.references": True, "git_pillar_update_interval": 9999}
    options["pillar_roots"] = {"__env__": [str(site.root / "roots")]}
    site.roots("roles: [db]").write({"roots/top.sls": "{{ saltenv }}: {'*': [all]}"})
    for environment, name in {None: "main", "feature/x": "branch", "other": "main"}.items():
        pillar = site.compile(*config["ext_pillar"], pillarenv=environment, **options)
        assert pillar == {"roles": ["db"], "l": [name, f"{name}-db"]}


def test_the_forms_of_a_remote(compiled, remote, caplog):
    first = git(remote, "rev-parse", "HEAD")
    commit(remote, {"a.yml": "v: 2"}, "other")
    assert compiled({str(remote): [STACK]}) == {"v": 1}
    assert compiled({str(remote): STACK}, git_pillar_branch="other") == {"v": 2}
    assert compiled(single={f"other {remote}": [{"stack": ["stack.cfg"]}]}) == {"v": 2}
    assert compiled(single={"repo": str(remote), "branch": "other", **STACK}) == {"v": 2}
    assert compiled({f"{first} {remote}": [STACK]}) == {"v": 1}
    assert compiled({f"__env__ {remote}": [STACK, {"all_saltenvs": "other"}]}) == {"v": 2}
    assert compiled({f"__env__ {remote}": [STACK]}, saltenv="other") == {"v": 2}
    assert compiled(f"master {remote}") == {}
    assert "no `stack` option" in caplog.text


@pytest.mark.parametrize(
    ("ref", "option", "message"),
    [
        ("gone", {}, "has no branch or tag 'gone'"),
        ("master", {"ref_types": ["tag"]}, "has no branch or tag"),
        ("master", {"stack": "gone.cfg"}, "does not exist"),
        ("master", {"root": "../.."}, "is outside"),
        ("master", {"rot": "a"}, "Did you mean 'root'"),
    ],
)
def test_errors(compiled, remote, ref, option, message):
    with pytest.raises(PillarError, match=message):
        compiled({f"{ref} {remote}": [STACK, option]})


def test_a_minion_cannot_ask_for_a_commit(compiled, remote):
    with pytest.raises(PillarError, match="no branch or tag"):
        compiled({f"__env__ {remote}": [STACK]}, pillarenv=git(remote, "rev-parse", "HEAD"))


def test_a_new_branch_is_served_at_once(compiled, remote):
    config = {f"__env__ {remote}": [STACK]}
    assert compiled(config) == {"v": 1}
    commit(remote, {"a.yml": "v: 2"}, "new")
    assert compiled(config, pillarenv="new") == {"v": 2}


def test_a_master_fetches_with_no_compile_to_prompt_it(compiled, remote):
    config = {str(remote): [STACK, {"update_interval": 1}]}
    try:
        assert compiled(config) == {"v": 1}
        new = commit(remote, {"a.yml": "v: 2"})
        eventually(lambda: new in mirror_of(remote).record()["refs"].values())
        assert compiled(config) == {"v": 2}
    finally:
        # Its poller ends when the folder is gone.
        mirror_of(remote).folder.rename(remote.parent / "gone")


def test_a_masterless_compile_fetches_for_the_next(compiled, remote):
    config, role = {str(remote): [STACK]}, {"__role": "minion"}
    assert compiled(config, **role) == {"v": 1}
    new = commit(remote, {"a.yml": "v: 2"})
    assert compiled(config, **role) == {"v": 1}
    eventually(lambda: new in mirror_of(remote).record()["refs"].values())
    assert compiled(config) == {"v": 2}


def test_a_fetch_that_hangs_holds_up_no_compile(compiled, remote):
    commit(remote, {"a.yml": "v: 2"}, "other")
    assert compiled({str(remote): [STACK]}) == {"v": 1}
    with disk.locked(mirror_of(remote).folder / "fetch.lock"):
        assert compiled({f"other {remote}": [STACK]}) == {"v": 2}


def test_an_unreachable_remote(compiled, remote, tmp_path, caplog):
    config = {str(remote): [STACK]}
    assert compiled(config) == {"v": 1}
    remote.rename(tmp_path / "away")
    mirror_of(remote).update()
    assert compiled(config) == {"v": 1}
    assert "serves the last good commit" in caplog.text
    with pytest.raises(PillarError, match=r"cannot fetch .*/never"):
        compiled({f"{tmp_path}/never": [STACK]}, config)


def test_old_checkouts_go_after_a_while(compiled, remote, monkeypatch):
    checkouts = mirror_of(remote).folder / "checkouts"
    compiled({str(remote): [STACK]})
    new = commit(remote, {"a.yml": "v: 2"})
    mirror_of(remote).update()
    compiled({str(remote): [STACK]})
    assert len(list(checkouts.iterdir())) == 2
    monkeypatch.setattr(mirror, "KEEP_RETIRED_SECONDS", 0)
    mirror_of(remote).update()
    assert [path.name for path in checkouts.iterdir()] == [new]


class Private(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        if self.headers["Authorization"] == f"Basic {base64.b64encode(b'ops:hunter2').decode()}":
            super().do_GET()
        else:
            self.send_response(401)
            self.send_header("WWW-Authenticate", "Basic")
            self.end_headers()


def test_a_login(compiled, remote, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    git(remote, "update-server-info")
    handler = functools.partial(Private, directory=remote)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        try:
            host = f"127.0.0.1:{server.server_port}"
            with pytest.raises(PillarError, match="cannot fetch") as error:
                compiled({f"http://ops:hunter1@{host}/.git": [STACK]})
            assert "hunter1" not in str(error.value)
            config = {f"http://{host}/.git": [STACK, {"user": "ops", "insecure_auth": True}]}
            assert compiled(config, git_pillar_password="hunter2") == {"v": 1}
        finally:
            server.shutdown()
    stored = (path.read_bytes() for path in (tmp_path / "cache").rglob("*") if path.is_file())
    assert not any(b"hunter" in content for content in stored)
