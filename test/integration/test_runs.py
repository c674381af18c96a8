"""State runs against a real master: plain Salt's results, in few requests and from one commit."""

import concurrent.futures
import json
from pathlib import Path

import pytest

from saltern.deploy import checkouts
from support import eventually, formulas, write_tree
from support.changed_salt import changed_salt
from support.runs import Caller, Plain, Served

TRAPS = {
    "states/traps/init.sls": """\
        # platforms: [any]
        {% from 'traps/map.jinja' import defaults %}
        {% do defaults.ports.append(443) %}
        include: [.second]
        tree:
          file.recurse:
            - name: {{ grains.target }}/tree
            - source: salt://traps/files
            - file_mode: keep
            - keep_symlinks: true
        {% for source in 'traps/files/large', 'beside.txt', 'top.sls?saltenv=other' %}
        copy {{ source }}:
          file.managed:
            - name: {{ grains.target }}/copy{{ loop.index }}
            - source: [salt://traps/files/notes.bak, salt://absent, 'salt://{{ source }}']
            - makedirs: true
        {% endfor %}
        first: {test.succeed_without_changes: [comment: '{{ defaults.ports }}']}
    """,
    "states/traps/second.sls": """\
        # platforms: [any]
        {% from 'traps/map.jinja' import defaults %}
        second: {test.succeed_without_changes: [comment: '{{ defaults.ports }}']}
    """,
    "states/traps/map.jinja": "{% load_yaml as defaults %}ports: [80]{% endload %}",
    "states/traps/files/large": bytes(range(256)) * 5000,
    "states/traps/files/empty": b"",
    "states/traps/files/notes.bak": "ignored",
    "states/traps/files/run.sh": "#!/bin/sh",
}
OPTIONS = {"hash_type": "sha512", "file_ignore_glob": ["*.bak"]}
# It waits in its first state. Only then does it ask for a template, its import and a module.
SLOW = """\
    # platforms: [any]
    wait:
      cmd.run:
        - name: cd {{ pillar.folder }}; touch waiting; while [ ! -e go ]; do sleep 0.1; done
    write:
      file.managed:
        - name: {{ pillar.folder }}/out
        - source: salt://slow/out.jinja
        - template: jinja
        - order: last
"""


def version(number):
    """Files that all change with the number. One is there for this number alone."""
    return {
        "states/slow/out.jinja": f"{number} {{% include 'slow/only{number}' %}} "
        "{{ salt['cp.list_master'](prefix='slow/only') | join }}",
        f"states/slow/only{number}": f"{number}",
        f"states/slow/only{number - 1}": None,
    }


FILES = formulas.estate(3) | TRAPS | {"states/slow/init.sls": SLOW}


@pytest.fixture(scope="module")
def served():
    with Served(FILES | version(1)) as estate:
        estate.version = 1
        estate.start_master()
        yield estate


@pytest.fixture(scope="module")
def caller(served):
    minion = Caller(served)
    minion.first_run = minion.call("state.apply")
    return minion


def outcomes(run, minion):
    """What each state did, in order, without what differs between any two runs."""
    text = json.dumps(run).replace(str(minion.estate.root), "")
    states = sorted(json.loads(text).values(), key=lambda state: state["__run_num__"])
    return [(one["__id__"], one["result"], one["comment"], one["changes"]) for one in states]


def commits(run):
    return {state.get("__commit__") for state in run.values()}


def test_results_are_those_of_plain_salt():
    beside = {"beside/beside.txt": "in no commit"}
    with Served(FILES, **OPTIONS) as ours, Plain(FILES | beside, **OPTIONS) as plain:
        for root in ours.author.folder, plain.root:
            (root / "states/traps/files/run.sh").chmod(0o755)
            (root / "states/traps/files/link").symlink_to("run.sh")
        ours.push_working_tree()
        ours.push({"states/top.sls": "other: {}"}, "other")
        write_tree(plain.root, {"other/top.sls": "other: {}"})
        plain.add_root("other", plain.root / "other")
        minions = []
        for estate in ours, plain:
            estate.add_root("base", plain.root / "beside")
            estate.start_master()
            minions.append(Caller(estate, hash_type="sha512"))
        for call in ["state.apply"], ["state.apply", "traps"], ["state.apply", "test=True"]:
            runs = [outcomes(minion.call(*call), minion) for minion in minions]
            assert runs[0] == runs[1]
            assert all(result for _, result, _, _ in runs[0])
            assert minions[0].written() == minions[1].written()
        assert {"tree/link", "tree/run.sh", "copy3"} < minions[0].written().keys()


def test_a_converged_highstate_takes_few_trips_and_names_its_commit(served, caller):
    synced = [path.name for path in (caller.cache / "extmods/utils/saltern").glob("*.py")]
    assert synced == ["__init__.py"]
    before = caller.relay.trips
    run = caller.call("state.apply")
    assert caller.relay.trips - before <= 20
    assert commits(run) == {served.commit}
    assert run.keys() == caller.first_run.keys()
    assert all(state["result"] and not state["changes"] for state in run.values())


def test_a_damaged_cache_costs_no_run(served, caller):
    kept = [path for path in (caller.cache / "saltern_runs").rglob("*") if path.is_file()]
    assert len(kept) > 10
    for path in [*kept, caller.cache / "files/base/formula00/map.jinja"]:
        path.write_bytes(path.read_bytes()[:-20] + b"damaged")
    run = caller.call("state.apply")
    assert commits(run) == {served.commit}
    assert all(state["result"] and not state["changes"] for state in run.values())


@pytest.mark.parametrize("cause", ["option", "probe"])
def test_a_run_can_go_in_salts_own_way(served, caller, cause, tmp_path, monkeypatch):
    if cause == "probe":
        changed = changed_salt(tmp_path, {"fileclient.py": {"_channel_send": "_ask"}})
        monkeypatch.setenv("PYTHONPATH", changed["PYTHONPATH"])
    served.configure_minion(caller.name, caller.options | {"saltern.accelerate": cause != "option"})
    run = caller.call("state.apply", "formula00")
    served.configure_minion(caller.name, caller.options)
    assert commits(run) == {None}
    assert all(state["result"] and not state["changes"] for state in run.values())


@pytest.fixture(scope="module")
def daemon(served):
    """A minion whose jobs are threads of one process."""
    served.start_minion("daemon", multiprocessing=False, pillarenv_from_saltenv=True)
    assert served.salt("daemon", "saltutil.sync_all")["daemon"]["utils"] == [
        "utils.saltern.__init__"
    ]
    return served


def start(way, served, caller, folder):
    pillar = {"folder": str(folder)}
    arguments = "slow", f"pillar={json.dumps(pillar)}"
    if way == "salt-call":
        return caller.call("state.apply", *arguments)
    if way == "job":
        return served.salt("daemon", "state.apply", *arguments, "concurrent=True")["daemon"]
    if way == "orchestration":
        return next(iter(served.runner("state.orchestrate", *arguments)["data"].values()))
    job = [
        "function=state.apply",
        "job_args=[slow]",
        f"job_kwargs={json.dumps({'pillar': pillar})}",
    ]
    served.salt("daemon", "schedule.add", "slow", "hours=1", "run_on_start=True", *job)
    eventually((folder / "out").exists)
    return None


@pytest.mark.parametrize("way", ["salt-call", "job", "schedule", "orchestration"])
def test_a_push_in_the_middle_reaches_only_the_next_run(way, daemon, caller, tmp_path, monkeypatch):
    monkeypatch.setattr(checkouts, "GRACE_SECONDS", 0)
    served, during, after = daemon, tmp_path / "during", tmp_path / "after"
    write_tree(tmp_path, {"during/folder": "", "after/go": ""})
    old, number = served.commit, served.version
    with concurrent.futures.ThreadPoolExecutor() as pool:
        running = pool.submit(start, way, served, caller, during)
        try:
            eventually(lambda: (during / "waiting").exists() or running.done())
            served.version += 1
            served.push(version(served.version))
            # In the daemon, this run shares a process with the one that waits.
            next_run = start("job" if way != "orchestration" else way, served, caller, after)
        finally:
            (during / "go").touch()
    assert read(during) == f"{number} {number} slow/only{number}"
    assert read(after) == f"{number + 1} {number + 1} slow/only{number + 1}"
    assert commits(next_run) == {served.commit}
    assert way == "schedule" or commits(running.result()) == {old}


def read(folder):
    return Path(folder, "out").read_text().strip()
