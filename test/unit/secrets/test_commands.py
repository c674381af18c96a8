"""`saltern secret`, with gpg itself as the judge; and `check` and `diff` with no private key."""

import io
import json
import os
import pty
import subprocess
import sys

import pytest
import yaml

from saltern.cli.main import main
from support import REPO, write_tree
from support.manual import examples
from support.repository import commit_all, git, snapshot
from support.review import saltern

pytestmark = pytest.mark.one_salt


@pytest.fixture
def secret(tmp_path, monkeypatch, capsys, old):
    """Run the command in a site that has the old key. Return its code, output and complaint."""
    git(write_tree(tmp_path, {"public_keys/salt.asc": old.public}), "init", "-q")
    monkeypatch.chdir(tmp_path)

    def run(*args, stdin=b""):
        monkeypatch.setattr(sys, "argv", ["saltern", "secret", *map(str, args)])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        return main(), *capsys.readouterr()

    return run


@pytest.mark.parametrize(
    ("typed", "kept"),
    [(b" pa ss \n", b" pa ss "), (b"a\r\n", b"a"), (b"a\nb\n", b"a\nb\n"), (b"\xff\0", b"\xff\0")],
)
def test_what_is_printed_is_yaml_that_every_key_reads(secret, tmp_path, old, new, typed, kept):
    write_tree(tmp_path, {"public_keys/spare.asc": new.public})
    line = yaml.safe_load(f"a: {secret('encrypt', stdin=typed)[1]}")["a"]
    block = yaml.safe_load(secret("encrypt", "--name", "db:no:1 #", stdin=typed)[1])
    assert old.decrypt(line) == new.decrypt(block["db"]["no"]["1 #"]) == kept


def test_a_prompt_asks_twice_and_shows_nothing(tmp_path, old):
    key = write_tree(tmp_path, {"key": old.public}) / "key"
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        [REPO / "bin/saltern", "secret", "encrypt", "--to", key],
        env=os.environ | {"SALTERN_PYTHON": sys.executable},
        stdin=theirs,
        stdout=subprocess.PIPE,
        stderr=theirs,
        start_new_session=True,
    ) as command:
        shown = b""
        for prompt in (b"Secret: ", b"Again: "):
            while prompt not in shown:
                shown += os.read(ours, 100)
            os.write(ours, b"hunter2\n")
        assert old.decrypt(json.loads(command.stdout.read())) == b"hunter2"
    assert b"hunter2" not in shown + os.read(ours, 100)
    os.close(ours), os.close(theirs)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_key_as_windows_saves_it(secret, tmp_path, old, encoding):
    write_tree(
        tmp_path, {"public_keys/salt.asc": old.public.replace("\n", "\r\n").encode(encoding)}
    )
    assert old.decrypt(json.loads(secret("encrypt", stdin=b"a")[1])) == b"a"


def test_what_is_refused(secret, tmp_path, old, new):
    private = old.gpg("--armor", "--export-secret-keys").decode()
    for key, value, cause in [
        (old.public, b"\n", "the value is empty"),
        (old.public, b"a" * (2**20 + 1), "at most 1 MiB"),
        (old.public + private, b"a", "salt.asc holds a private key"),
        (old.public + new.public, b"a", "salt.asc does not hold exactly one"),
        (old.public[:100] + old.public[101:], b"a", "salt.asc does not hold exactly one"),
        ("", b"a", "salt.asc does not hold exactly one"),
    ]:
        write_tree(tmp_path, {"public_keys/salt.asc": key})
        code, printed, complaint = secret("encrypt", stdin=value)
        assert (code, printed) == (2, "") and cause in complaint
    (tmp_path / "public_keys/salt.asc").unlink()
    assert "Copy the folder /etc/salt/public_keys" in secret("encrypt", stdin=b"a")[2]


def block(message, indent="    "):
    return "".join(f"{indent}{line}".rstrip() + "\n" for line in message.splitlines())


def test_rekey_keeps_each_layout_and_all_around_it(secret, tmp_path, old, new):
    message = old.encrypt(b"\xffa\n")
    with_header = message.replace("\n\n", "\nVersion: GnuPG v2 - a-b\n\n")
    files = {
        "pillar/block.sls": f"# Caf\xe9\na: |\n{block(with_header)}b: 1",
        "pillar/crlf.sls": f"a: |\n{block(message)}".replace("\n", "\r\n"),
        "reclass/line.yml": f"a: {json.dumps(message)} # {json.dumps(message)}\n",
        "a b/dumped.yml": yaml.safe_dump({"a": message}, default_style="'", width=999),
        "pillar/comment.sls": f"{block(message, '#  ')}a: {json.dumps(message)}",
    }
    write_tree(tmp_path, {name: text.encode("latin-1") for name, text in files.items()})
    (tmp_path / "pillar/crlf.sls").chmod(0o755)
    write_tree(tmp_path, {"public_keys/salt.asc": new.public, "docs/a.md": message[:40]})
    code, printed, _ = secret("rekey", "--keydir", old.home)
    assert code == 0 and "reclass/line.yml: 2\n" in printed

    for name, before in files.items():
        after = (tmp_path / name).read_bytes().decode("latin-1")
        assert new.decrypt(yaml.safe_load(after)["a"]) == b"\xffa\n"
        assert after.partition("BEGIN")[0] == before.partition("BEGIN")[0]
        assert after.rpartition("END")[2] == before.rpartition("END")[2]
        assert after.count("\r") == (after.count("\n") if "crlf" in name else 0)
    with pytest.raises(subprocess.CalledProcessError):
        old.decrypt(yaml.safe_load(after)["a"])
    assert os.access(tmp_path / "pillar/crlf.sls", os.X_OK)
    assert secret("rekey", "--keydir", old.home)[1] == "No secret had to move to salt.asc.\n"


def test_rekey_changes_nothing_unless_it_can_move_all(secret, tmp_path, old, new):
    good = old.encrypt("a")
    files = {
        "good.sls": f"a: |\n{block(good)}",
        "bad/cut.sls": f"a: |\n{block(good[:-30])}b: |\n{block(good)}",
        "bad/folded.sls": yaml.safe_dump({"a" * 75: good}, default_style='"'),
        "bad/theirs.sls": f"\n\na: {json.dumps(new.encrypt('a'))}",
    }
    write_tree(tmp_path, files | {"public_keys/spare.asc": new.public})
    commit_all(tmp_path)
    code, _, complaint = secret("rekey", "--keydir", old.home)
    places = [line.split(": ")[0].strip() for line in complaint.splitlines()[1:]]
    assert [place.partition(":")[0] for place in places] == [*files][1:]
    assert (code, places[0], git(tmp_path, "status", "-s")) == (2, "bad/cut.sls:2", "")
    assert "No secret key" in complaint
    assert "has no private key" in secret("rekey", "--keydir", tmp_path)[2]
    assert "did not match" in secret("rekey", "--keydir", old.home, "good")[2]
    assert secret("rekey", "--keydir", old.home, ".", ":!bad")[1].startswith("good.sls: 1\n")


def test_check_and_diff_need_no_private_key_and_no_gpg(tmp_path, old, new, monkeypatch):
    clone = snapshot(tmp_path / "clone")
    minions = {name: {"kernel": "Linux"} for name in ("salt", "web1", "cut", "other", "bare")}
    token = json.dumps(old.encrypt("a"))
    own = "salt: {master: {repo: {token: TOKEN}, config: {decrypt_pillar: [later]}}}"
    files = {
        "public_keys/salt.asc": old.public,
        "minions.json": json.dumps(minions),
        "pillar/salt/master.sls": f"#!yaml|gpg\n{own.replace('TOKEN', token)}",
        "pillar/salt/minion.sls": f"#!gpg|yaml\n{old.encrypt('whole: file')}",
        "pillar/site/salt.sls": f"later: {token}",
    }
    write_tree(clone, files)
    monkeypatch.setenv("SALTERN_PYTHON", sys.executable)

    def encrypt():
        script = examples("docs/secrets.md", "Encrypt a value")[0]
        subprocess.run(["sh", "-ec", script], cwd=clone, input=b"hunter2\n", check=True)

    encrypt()
    commit_all(clone)
    encrypt()
    good, other = json.dumps(old.encrypt("a")), json.dumps(new.encrypt("a"))
    write_tree(tmp_path, {"bin/gpg": "#!/bin/sh\necho >>$0.ran"})
    (tmp_path / "bin/gpg").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    (group,) = json.loads(saltern("diff", "base", "--json", cwd=clone).stdout)["groups"]
    assert (group["minions"], [key["key"] for key in group["pillar"]]) == (
        ["web1"],
        ["db:password"],
    )

    files = {
        "pillar/site/cut.sls": f"#!yaml|gpg\na: {good[:60]}{good[64:]}",
        "pillar/site/other.sls": f"#!yaml|gpg\nb: {other}",
        "pillar/site/bare.sls": f"c: {good}\nfor_the_minion: {other}",
    }
    report = json.loads(saltern("check", "--json", cwd=write_tree(clone, files)).stdout)
    found = [(one["file"], one["message"]) for one in report["errors"] + report["warnings"]]
    assert [(file, text.replace("is still GPG ciphertext", "")[:50]) for file, text in found] == [
        ("pillar/site/cut.sls", "a : it is damaged"),
        ("pillar/site/other.sls", "b : it is not encrypted for public_keys/salt.asc. "),
        (None, "c : nothing decrypts it. Begin its file with #!yam"),
    ]
    assert len(report["errors"]) == 2
    assert not (tmp_path / "bin/gpg.ran").exists()
