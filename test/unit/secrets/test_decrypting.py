"""The `gpg` renderer: Salt's results, in every dialect, from one run of gpg for each message."""

import copy
import io
import json
import os
import shutil

import pytest
import salt.loader

from support import write_tree
from support.pillar import OURS, Site, master_options
from support.repository import commit_all, git
from support.signing import Keyring


@pytest.fixture
def runs(tmp_path, monkeypatch):
    """How often gpg has decrypted."""
    script = (
        f'#!/bin/sh\ncase "$*" in *" -d") echo >>"$0.log";; esac\nexec {shutil.which("gpg")} "$@"'
    )
    write_tree(tmp_path, {"bin/gpg": script, "bin/gpg.log": ""})
    (tmp_path / "bin/gpg").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    return lambda: len((tmp_path / "bin/gpg.log").read_text())


def test_every_dialect_reads_a_secret_and_gpg_runs_once(tmp_path, old, runs):
    text = f"password: {json.dumps(old.encrypt('hunter2'))}"
    files = {
        "tower.sls": "base: [a]",
        "a.sls": f"#!yaml|gpg\n{text}",
        "stack.cfg": "b.yml",
        "b.yml": text,
        "remote/stack.cfg": "b.yml",
        "remote/b.yml": text,
        "nodes/web1.example.org.yml": f"parameters: {{{text}}}",
        "classes/a.yml": "",
    }
    site, keys, last = Site(tmp_path).write(files), {"gpg_keydir": str(old.home)}, {"gpg": {}}
    git(tmp_path / "remote", "init", "-q", "-b", "master")
    commit_all(tmp_path / "remote")
    pillars = [
        site.compile(site.tower, **keys),
        site.compile(site.stack, last, **keys),
        site.compile(site.stack, decrypt_pillar=["password"], **keys),
        site.compile({"reclass": {"inventory_base_uri": str(tmp_path)}}, last, **keys),
        site.compile(
            {"gitstack": [{f"master {tmp_path}/remote": [{"stack": "stack.cfg"}]}]}, last, **keys
        ),
        site.roots(files["a.sls"]).compile(minion="another", **keys),
    ]
    assert [pillar.get("_errors", pillar.get("password")) for pillar in pillars] == ["hunter2"] * 6
    assert runs() == 1


def test_nothing_is_remembered_for_another_keyring_or_a_removed_key(tmp_path, old):
    with Keyring() as own:
        site = Site(tmp_path).roots(f"#!yaml|gpg\na: {json.dumps(own.encrypt('hunter2'))}")
        assert site.compile(gpg_keydir=str(own.home)) == {"a": "hunter2"}
        assert "a is still GPG" in str(site.compile(gpg_keydir=str(old.home))["_errors"])
        for key in own.home.glob("private-keys-v1.d/*"):
            key.unlink()
        own.gpg("--list-keys")
        assert "hunter2" not in str(site.compile(gpg_keydir=str(own.home)))


def test_the_results_are_those_of_salts_renderer(tmp_path, old):
    one, two, binary = map(old.encrypt, ["\xe9\n\n", "b: 1", b"\xff\n"])
    escaped = one.replace("\n", r"\n")
    data = {
        "whole": one,
        "within": f"x{one.strip()}y{two}\n",
        "binary": [binary, {"bytes": two.encode()}, b"plain", b"\xff"],
        "escaped": rf"\n{escaped}",
        "others": [1, None, (one,), "text\n", r"a\nb", "BEGIN PGP MESSAGE\n"],
    }

    def results(modules):
        opts = master_options(tmp_path, modules, gpg_keydir=str(old.home))
        render = salt.loader.render(opts, {})["gpg"]
        given = copy.deepcopy(data)
        assert render(given) is given
        return [
            given,
            render(copy.deepcopy(data), translate_newlines=True),
            render(io.StringIO(two), "base", "a"),
            render(binary, encoding="latin-1"),
        ]

    assert results(OURS) == results(OURS) == results({})
