"""A run answers for its commit exactly as Salt's file server would, and asks it little."""

import os
import shutil
import subprocess
import sys

import pytest

from saltern.deploy.repair import seals
from saltern.runs import held_commit
from saltern.runs.master import commits, packed_library
from saltern.runs.run import Run
from support import REPO, write_tree

LARGE = os.urandom(600_000)
FILES = {
    "top.sls": "base: {}",
    "web/init.sls": "a",
    "web/files/empty": b"",
    "web/files/large.bin": LARGE,
    "web/files/odd?name": "b",
    "web/files/ünï cödé": "c",
    "web/files/run.sh": "d",
    "web/notes.bak": "e",
    "secret/key": "f",
}
LINKS = {"web/link": "files/run.sh", "web/folder": "files", "web/dangling": "nowhere"}
PATHS = [
    *FILES,
    *LINKS,
    *("web/folder/run.sh", "web", "absent", "beside.txt", "/etc/passwd", "../../../etc/passwd"),
    *("web/../top.sls", "./web//init.sls", "|web/files/odd?name", "|top.sls", "|beside.txt"),
    *("top.sls?saltenv=other", "|absent"),
]
LISTS = ("_file_list", "_dir_list", "_file_list_emptydirs", "_symlink_list")


def download(ask, path, env="base"):
    """As Salt's client does it: part by part."""
    load, content = {"cmd": "_serve_file", "path": path, "saltenv": env}, b""
    while data := ask(load | {"loc": len(content)})["data"]:
        content += data
    return content


def everything(ask, env):
    answers = {}
    for path in PATHS:
        load = {"path": path, "saltenv": env}
        mode = ask(load | {"cmd": "_file_find"}).get("stat", [None])[0]
        answers[path] = ask(load | {"cmd": "_file_hash"}), mode, download(ask, path, env)
    for command in LISTS:
        for prefix in "", "/web/f", "nothing":
            answers[command, prefix] = ask({"cmd": command, "saltenv": env, "prefix": prefix})
    return answers


def asker(store, send, **options):
    run = Run(store.options(**options))
    return lambda load: run.answer(load, False, send)


@pytest.mark.parametrize("env", ["base", "feature/x", "no/such"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"hash_type": "sha512", "file_buffer_size": 50_000},
        {"file_ignore_regex": ["^secret/", r"/feature/x/.*\.sh$"], "file_ignore_glob": ["*.bak"]},
        {"fileserver_ignoresymlinks": True},
        {"fileserver_followsymlinks": False},
        {"fileserver_backend": ["roots", "minionfs"]},
        {"beside": True},
    ],
    ids=str,
)
def test_every_answer_is_salts(store, env, options):
    for name in "base", "feature/x":
        (store.deploy(FILES, name, LINKS) / "states/web/files/run.sh").chmod(0o755)
    store.deploy({"top.sls": "other: {}"}, "other")
    beside = write_tree(store.root / "beside", {"beside.txt": "g", "top.sls": "hidden"})
    roots = [str(beside)] if options.get("beside") else []
    expected = everything(store.server(roots, **options, module_dirs=[]), env)
    assert everything(asker(store, store.server(roots, **options)), env) == expected


def test_one_request_answers_every_question_and_one_more_brings_the_formula(store):
    store.deploy(FILES)
    ask = asker(store, send := store.server())
    for path in "web/init.sls", "absent":
        ask({"cmd": "_file_hash", "path": path, "saltenv": "base"})
    ask({"cmd": "_file_list", "saltenv": "base"})
    assert len(send.requests) == 1
    assert [download(ask, path) for path in ("web/init.sls", "web/files/run.sh")] == [b"a", b"d"]
    assert len(send.requests) == 2
    assert not {"secret/key", "web/files/large.bin"} & {*send.requests[1]["files"]}


@pytest.mark.parametrize("has_other_root", [False, True])
def test_a_run_keeps_its_commit_and_the_next_has_the_new_one(store, has_other_root):
    roots = [str(write_tree(store.root / "beside", {"beside.txt": "1"}))] * has_other_root
    store.deploy({"a": "old", "gone": "x", "large": LARGE})
    ask = asker(store, send := store.server(roots))
    listing = {"cmd": "_file_list", "saltenv": "base"}
    before = ask(listing)
    store.deploy({"a": "new", "added": "y", "large": LARGE[::-1]})
    write_tree(store.root, {"beside/beside.txt": "2"})
    paths = "a", "gone", "added", "large", "beside.txt"
    beside = b"2" * has_other_root
    assert [download(ask, path) for path in paths] == [b"old", b"x", b"", LARGE, beside]
    assert ask(listing) == before
    ask = asker(store, send)
    assert [download(ask, path) for path in paths] == [b"new", b"", b"y", LARGE[::-1], beside]


def test_a_new_commit_brings_only_what_changed_in_two_requests(store):
    files = {f"formula{number}/init.sls": f"{number}" for number in range(40)}
    store.deploy(files)
    asker(store, store.server())({"cmd": "_file_list", "saltenv": "base"})
    write_tree(store.root / "cache/files/base", dict(list(files.items())[:30]))
    used, unused = ["formula1/init.sls", "formula2/init.sls"], "formula39/init.sls"
    store.deploy(files | dict.fromkeys([*used, unused], "changed"))
    server, sizes = store.server(), []

    def send(load, raw):
        answer = server(load, raw)
        sizes.append(len(answer["data"]))
        return answer

    ask = asker(store, send)
    assert [download(ask, path) for path in used] == [b"changed"] * 2
    assert [load.get("files") for load in server.requests] == [None, used]
    assert sizes[0] < 400


def test_each_master_has_its_own_manifest(store):
    store.deploy({"a": "1"})
    for master in "one", "two", "one":
        ask = asker(store, send := store.server(), master=master)
        assert download(ask, "a") == b"1"
        had = send.requests[0]["have"]
    assert had
    assert len(list((store.root / "cache/saltern_runs/manifests").iterdir())) == 2


@pytest.mark.parametrize("side", ["saltern_runs", "saltern_commits"])
def test_a_damaged_cache_is_made_again(store, side):
    store.deploy({"a": "1"})
    download(asker(store, store.server()), "a")
    for file in (store.root / "cache" / side).rglob("*"):
        if file.is_file():
            file.write_bytes(file.read_bytes()[:-9])
    commits._load.cache_clear()
    checkout = store.deploy({"a": "2"}) if side == "saltern_runs" else None
    run = Run(store.options())
    send = store.server()
    assert download(lambda load: run.answer(load, False, send), "a") == (b"2" if checkout else b"1")
    assert run.commit("base")


def test_no_manifest_outlives_the_damage_to_its_checkout(store):
    checkout = store.deploy({"a": "1", "b": "2"})
    seals.seal(checkout)
    (checkout / "states/b").rename(store.root / "b")
    assert download(asker(store, store.server()), "a") == b"1"
    (store.root / "b").rename(checkout / "states/b")
    assert download(asker(store, store.server()), "b") == b"2"


@pytest.mark.parametrize("master", [{"module_dirs": []}, {"saltern.accelerate": False}], ids=str)
def test_an_older_or_unwilling_master_is_asked_for_every_file(store, master):
    store.deploy({"a": "1"})
    run, send = Run(store.options()), store.server(**master)
    assert download(lambda load: run.answer(load, False, send), "a") == b"1"
    assert run.commit("base") is None


def test_a_run_that_outlives_its_checkout_goes_on_from_the_new_one(store, caplog):
    old = store.deploy({"a": "old"})
    ask = asker(store, store.server())
    ask({"cmd": "_file_list", "saltenv": "base"})
    assert commits.in_use(store.options()) == {old.name}
    store.deploy({"a": "new"})
    shutil.rmtree(old)
    assert download(ask, "a") == b"new"
    assert "no longer has the commit" in caplog.text


@pytest.mark.parametrize("path", ["../secret", "/etc/passwd", "a.bak", "../../x"])
def test_a_minion_gets_no_file_that_the_file_server_would_not_give(store, path):
    checkout = store.deploy({"a": "1", "a.bak": "hidden"})
    write_tree(checkout, {"secret": "pillar"})
    send = store.server(file_ignore_glob=["*.bak"])
    name = held_commit._ask(send, "base", have="")["name"]
    assert held_commit._ask(send, "base", name=name, files=[path], start=0) is None
    assert held_commit._ask(send, "base", name=f"../{name}", files=["a"], start=0) is None


def test_the_library_is_one_file_that_imports_as_the_whole(store):
    checkout = store.deploy({"_utils/own.py": ""})
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(REPO / "_utils/saltern", checkout / "states/_utils/saltern", ignore=ignored)
    send = store.server()
    for ask in send, asker(store, send):
        listed = ask({"cmd": "_file_list", "saltenv": "base"})
        assert listed == ["_utils/own.py", packed_library.FILE]
        assert not ask({"cmd": "_file_hash", "path": "_utils/saltern/errors.py", "saltenv": "base"})
    packed = download(ask, packed_library.FILE)
    assert download(send, packed_library.FILE) == packed
    write_tree(store.root, {"extmods/utils/saltern/__init__.py": packed})
    script = "import saltern, saltern.runs.manifest as m; print(saltern.changed(), m.__file__)"
    done = subprocess.run(
        [sys.executable, "-c", script],
        cwd=store.root / "extmods/utils",
        capture_output=True,
        text=True,
    )
    assert done.stdout.startswith(f"False {store.root}/extmods/saltern_library/"), done.stderr
