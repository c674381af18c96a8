"""salt.repository, compiled for each family, and its key, checked by the real gpg."""

import configparser
import re
import shutil
import subprocess

import pytest
import salt.utils.yaml

from saltern.bootstrap import packages
from saltern.errors import SalternError
from support import REPO
from support.platforms import OLD_PYTHON, Site, by_id
from support.signing import Signer

ROCKY = {"os": "Rocky", "os_family": "RedHat", "osrelease": "9.4"}
DEFAULTS = salt.utils.yaml.safe_load((REPO / "states/salt/defaults.yaml").read_text())


def site(root, grains=None, options=None, **settings):
    (root / ".git").mkdir(exist_ok=True)
    return Site(
        root,
        {"states/top.sls": ""},
        grains=grains,
        file_roots={"base": [str(root / "states"), str(REPO / "states")]},
        **{"saltern.overrides": settings, **(options or {})},
    )


def compiled(minion, sls):
    chunks = minion.call("state.show_low_sls", sls)
    assert all(isinstance(chunk, dict) for chunk in chunks), chunks
    return {chunk["__id__"]: chunk for chunk in chunks}


def text_of(minion, state):
    template = REPO / "states" / state["source"].removeprefix("salt://")
    return minion.call("slsutil.renderer", str(template), None, "jinja", **state["context"])


def test_a_redhat_master_gets_rpm_names_and_a_pinned_repository(tmp_path):
    # These change how every template reads; test_jinja_options.py has the rest of that.
    trim = {"trim_blocks": True, "lstrip_blocks": True}
    minion = site(tmp_path, ROCKY, {"jinja_sls_env": trim, "jinja_env": trim}, version="3008.4")
    states = compiled(minion, "salt.master")
    assert states["salt_version"]["name"] == "3008.4"
    installed = {
        name: state.get("version")
        for state in states.values()
        if state["state"] == "pkg"
        for name in state.get("pkgs") or [state["name"]]
    }
    assert installed == {
        **dict.fromkeys(["gnupg2", "git", "openssh-clients"]),
        **dict.fromkeys(["salt", "salt-master", "salt-minion"], "3008.4"),
    }
    assert not [state for state in states.values() if "/apt/" in state["name"]]
    assert states["salt_repository"]["name"] == "/etc/yum.repos.d/salt.repo"
    repo = configparser.ConfigParser()
    repo.read_string(text_of(minion, states["salt_repository"]))
    assert repo["salt"]["baseurl"] == "https://packages.broadcom.com/artifactory/saltproject-rpm/"
    assert repo["salt"]["includepkgs"] == "salt*-3008.4"
    assert repo["salt"].getboolean("gpgcheck")
    assert repo["salt"]["gpgkey"] == f"file://{states['salt_repository_key']['name']}"


@pytest.mark.parametrize(
    ("grains", "settings"),
    [({}, {"repository": {"enabled": False}}), ({"os_family": "Suse"}, {})],
)
def test_elsewhere_the_repository_is_left_alone(tmp_path, grains, settings):
    states = compiled(site(tmp_path, grains, **settings), "salt.repository")
    assert [state["state"] for state in states.values()] == ["test"]


@pytest.mark.parametrize(
    ("version", "pattern"), [("3008", "3008.*"), (3006, "3006.*"), ("3006.10", "3006.10")]
)
def test_a_version_is_major_or_exact(version, pattern):
    assert packages.version_pattern(version) == pattern


@pytest.mark.parametrize("version", [3006.10, "latest", "3008\n", "3008.*", None, True])
def test_any_other_version_is_refused(version):
    with pytest.raises(SalternError, match="salt:version"):
        packages.version_pattern(version)


BAD_URLS = ["https://me:hunter2@mirror/deb", "https://mirror/a\nTrusted: yes", "mirror/deb", ""]


@pytest.mark.parametrize("url", [*BAD_URLS, None])
def test_a_bad_url_is_refused_without_being_shown(url):
    with pytest.raises(SalternError, match=r"^url must be [\w, ]+$"):
        packages.checked_url(url, "url")


@pytest.fixture(scope="module")
def keys():
    with Signer() as first, Signer() as second:
        return first, second


@pytest.mark.one_salt
def test_a_minions_states_work_on_python_39_and_a_masters_say_why_not(tmp_path, keys):
    (tmp_path / "download").write_text(keys[0].key)
    sls = f"""# platforms: [linux]
key: {{signing_key.present: [name: {tmp_path}/key, source: 'file://{tmp_path}/download',
                             fingerprint: '{keys[0].fingerprint}']}}
version: {{saltern.pinned: [name: '3006.*']}}
"""
    calls = (
        "state.show_low_sls vsphere.proxy",
        "state.apply own test=True",
        "state.show_sls salt.master",
    )
    minion = Site.fresh(tmp_path, {"states/own.sls": sls})
    proxy, own, master = minion.salt_calls(*calls, python=OLD_PYTHON)
    assert proxy.value[0]["name"] == "pyvmomi>=8"
    assert by_id(own.value)["key"]["changes"] == {"fingerprints": [keys[0].fingerprint]}
    assert by_id(own.value)["version"]["result"] is not False
    assert "a master needs Python 3.10 or newer" in master.value[0]


@pytest.fixture(scope="module")
def minion(tmp_path_factory):
    return site(tmp_path_factory.mktemp("minion"))


@pytest.fixture
def present(minion, tmp_path):
    def apply(download, fingerprint, **options):
        (tmp_path / "download").write_bytes(download.encode())
        arguments = {"source": f"file://{tmp_path}/download", "fingerprint": fingerprint}
        name = str(tmp_path / "keyrings/salt.asc")
        returned = minion.call("state.single", "signing_key.present", name, **arguments, **options)
        return next(iter(returned.values()))

    return apply


def test_only_the_key_with_the_fingerprint_is_kept(present, keys, tmp_path):
    right, other = keys
    assert present(other.key + right.key, right.fingerprint, test=True)["result"] is None
    assert not (tmp_path / "keyrings").exists()
    assert present(other.key + right.key, right.fingerprint)["changes"]
    assert (tmp_path / "keyrings/salt.asc").read_text() == right.key
    again = present("not fetched again", right.fingerprint)
    assert (again["result"], again["changes"]) == (True, {})


def test_a_wrong_download_leaves_the_trusted_key(present, keys, tmp_path):
    old, new = keys
    present(old.key, old.fingerprint)
    for download in old.key, "<html>Sign in</html>", "", new.key[:300]:
        result = present(download, new.fingerprint)
        assert result["result"] is False and new.fingerprint in result["comment"]
    assert (tmp_path / "keyrings/salt.asc").read_text() == old.key


def test_a_rotation_trusts_both_keys_and_then_one(present, keys, tmp_path):
    old, new = keys
    as_printed = " ".join(re.findall("....", new.fingerprint.lower()))
    both = present(old.key + new.key, [old.fingerprint, as_printed])
    assert both["changes"] == {"fingerprints": sorted([old.fingerprint, new.fingerprint])}
    assert present(old.key + new.key, new.fingerprint)["changes"]
    assert (tmp_path / "keyrings/salt.asc").read_text() == new.key


def test_a_key_saved_on_windows_reads_as_a_clean_one(keys):
    saved = "\ufeff" + keys[0].key.replace("\n", "\r\n").rstrip()
    assert packages.extract(saved.encode(), {keys[0].fingerprint}) == keys[0].key


def test_a_short_key_id_is_no_fingerprint(present, keys):
    assert "40 hex digits" in present(keys[0].key, keys[0].fingerprint[-16:])["comment"]


def test_the_bootstrap_has_the_defaults_of_the_states():
    script = (REPO / "bin/lib/bootstrap.sh").read_text()
    default = DEFAULTS["default"]
    assert {
        "VERSION": default["version"],
        "DEB_URL": DEFAULTS["os_family:Debian"]["repository"]["url"],
        "RPM_URL": DEFAULTS["os_family:RedHat"]["repository"]["url"],
        "KEY_URL": default["repository"]["key_url"],
        "FINGERPRINT": default["repository"]["fingerprint"],
    }.items() <= dict(re.findall(r"^(\w+)=(.*)$", script, re.MULTILINE)).items()


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([], "usage:"),
        (["minion"], "either --master HOST or --masterless"),
        (["minion", "--master", "127.0.0.1", "--masterless"], "either --master"),
        (["master", "--master=127.0.0.1"], "its own minion"),
        (["minion", "--master"], "--master takes"),
        (["minion", "--master", "--id", "web1"], "--master takes"),
        (["minion", "--master", "127.0.0.1,localhost"], "--master takes"),
        (["master", "--id", "../web1"], "--id takes"),
        (["master", "--id", "web1\nuser: x"], "--id takes"),
        (["master", "--version", "latest"], "--version takes"),
        (["master", "--fingerprint", "73D76B3F"], "--fingerprint takes"),
        (["master", "--verbose"], "unknown argument --verbose"),
        *((["master", "--repository-url", url], "--repository-url takes") for url in BAD_URLS),
    ],
)
@pytest.mark.one_salt
def test_the_bootstrap_refuses_bad_arguments(arguments, complaint, tmp_path):
    # With these as its only programs, a script that went on could not touch this machine.
    for program in "bash", "cat", "dirname", "readlink", "tr":
        (tmp_path / program).symlink_to(shutil.which(program))
    command = [REPO / "bin/saltern", "bootstrap", *arguments]
    done = subprocess.run(command, env={"PATH": str(tmp_path)}, capture_output=True, text=True)
    assert done.returncode == 2
    assert complaint in done.stderr and "hunter2" not in done.stderr
