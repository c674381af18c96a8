"""The hub under salt-proxy, with the tests' own provider and a real master."""

import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import REPO, eventually, write_tree
from support.changed_salt import changed_salt
from support.identities import HubEstate, Shelf

REFUSED = "failure_invalid_platform"
SECRET = "the-parents-password"
BOXES = {
    "1": {"name": "A", "serial": "s-a", "colour": "red", "ipv4": ["10.1.0.1"]},
    "2": {"name": "b", "serial": "s-b", "colour": "red"},
    "3": {"name": "c", "serial": "s-c", "colour": "blue"},
}
A, B, C = IDS = ["hub.box.a", "hub.box.b", "hub.box.c"]

PILLAR = {
    "top.sls": """
        base:
          '*': [own]
          # Too loose, as people write it.
          'hub*': [proxy]
          typo: [typo]
        """,
    "typo.sls": "proxy: {proxytype: shlef}",
    "own.sls": """
        me: {{ opts.id }}
        paint: {{ grains.get('colour', 'none') }}
        edition: 1
        mine_functions:
          serial: {mine_function: grains.get, key: serial}
        """,
}
STATES = {
    "top.sls": """
        base:
          'G@colour:red': [red]
          'I@paint:blue': [blue]
        """,
    "red.sls": """
        # platforms: [box]
        {% from 'files/names.jinja' import me with context %}
        red {{ me }} {{ pillar.edition }}: test.succeed_with_changes
        """,
    "files/names.jinja": "{% set me = salt['pillar.get']('me') %}",
    "blue.sls": "# platforms: [box]\nblue {{ grains.id }}: test.nop",
    "from_tops.sls": "# platforms: [box]\nfrom tops: test.nop",
    "meet.sls": """
        # platforms: [box]
        before {{ grains.id }}: test.nop
        meet {{ grains.id }}: box.met
        after {{ grains.id }}:
          test.check_pillar:
            - present: [me]
            - require: [{box: meet {{ grains.id }}}]
        """,
    "slow.sls": """
        # platforms: [box]
        wait:
          box.awaited:
            - name: {{ pillar.gate if grains.serial == 's-a' else '/' }}
        """,
}
TOPS = """
    def top(opts, grains):
        is_c = (opts["id"], grains.get("serial")) == ("hub.box.c", "s-c")
        return {"base": ["from_tops"]} if is_c else {}
    """
# Salt answers with an empty text when it cannot store or send what it has compiled.
STUMBLE = """
    import os

    def ext_pillar(minion_id, pillar, flag):
        if not os.path.exists(f"{flag}.{minion_id}"):
            return {}
        os.unlink(f"{flag}.{minion_id}")
        return {"no data": object()}
    """


@pytest.fixture(scope="module")
def estate(tmp_path_factory):
    branch = write_tree(
        tmp_path_factory.mktemp("branch"), {"red.sls": "# platforms: [box]\nbranch: test.nop"}
    )
    # One estate gets the library file by file, as from a master that serves it by gitfs.
    with HubEstate(["hub", "typo"], packed=False) as estate:
        estate.shelf = Shelf(estate, "hub")
        estate.shelf.fill(BOXES)
        # A timed discovery would take the changes that a test's own is to report.
        block = {**estate.shelf.settings, "password": SECRET, "refresh_interval": 10**6}
        secrets = {"proxy": block, "shelf_login": SECRET}
        write_tree(estate.pillar, {**PILLAR, "proxy.sls": json.dumps(secrets)})
        write_tree(estate.states, STATES)
        write_tree(
            estate.root, {"extra/_tops/by_serial.py": TOPS, "extra/_pillar/stumble.py": STUMBLE}
        )
        options = json.loads((estate.root / "master/master").read_text())
        options["file_roots"]["feature"] = [str(branch)]
        options["module_dirs"].append(str(estate.root / "extra"))
        options |= {"master_tops": {"by_serial": True}, "nodegroups": {"reds": "G@colour:red"}}
        options["ext_pillar"] = [{"stumble": str(estate.root / "stumble")}]
        estate.configure("master", "master", options | {"loop_interval": 1})
        estate.start_master()
        estate.start_hub("hub", proxy=True, options={"returner.password": SECRET})
        eventually(lambda: not estate.status("hub")["pillars_pending"])
        yield estate


def names(run):
    assert isinstance(run, dict), run
    return [state["name"] for state in sorted(run.values(), key=lambda one: one["__run_num__"])]


def refresh(estate, boxes, *arguments):
    estate.shelf.fill(boxes)
    return estate.call("hub", "saltutil.refresh_identities", *arguments)["hub"]


def test_each_is_a_minion_to_salts_own_commands(estate):
    assert estate.salt("*", "test.ping") == dict.fromkeys(["hub", *IDS], True)
    keys = json.loads(estate.run("salt-key", "--out=json").stdout)
    assert keys["minions"] == ["hub", *IDS]
    assert estate.runner("manage.up", "timeout=60") == ["hub", *IDS]
    batches = estate.run("salt", "-b2", "-t60", "--out=txt", "hub.*", "grains.get", "serial")
    assert all(f"hub.box.{name}: s-{name}" in batches.stdout for name in "abc")
    jid = estate.publish("hub.*", "grains.get", "serial")
    assert estate.returns(jid, 3) == {A: "s-a", B: "s-b", C: "s-c"}
    assert A not in estate.log("master") and "outputter" not in estate.log("master")


@pytest.mark.parametrize(
    ("kind", "target", "expected"),
    [
        ("glob", "*.box.[ab]", [A, B]),
        ("pcre", r"hub\.box\.c$", [C]),
        ("list", [A, "hub"], ["hub", A]),
        ("grain", "colour:red", [A, B]),
        ("grain", "platform:shelf", ["hub"]),
        ("grain_pcre", "serial:s-[bc]", [B, C]),
        ("pillar", "paint:blue", [C]),
        ("pillar_pcre", "me:.*a$", [A]),
        ("ipcidr", "10.1.0.0/24", [A]),
        ("nodegroup", "reds", [A, B]),
        ("compound", "G@colour:red and not I@me:hub.box.a", [B]),
    ],
)
def test_every_kind_of_target(estate, kind, target, expected):
    assert sorted(estate.call(target, "test.true", tgt_type=kind)) == expected
    # The master says whom to wait for, but the hub decides who runs the job.
    jid = estate.publish(target, "test.true", tgt_type=kind)
    estate.returns(jid, len(expected))
    eventually(lambda: not any(estate.call("*", "saltutil.find_job", jid).values()))
    assert sorted(estate.returns(jid, 1)) == expected


def test_a_job_is_one_process_and_one_batch_and_each_sees_only_itself(estate):
    estate.shelf.batches()
    seen = estate.call("hub.*", "box.whoami")
    assert {one: seen[one]["ids"] for one in seen} == {one: [one] * 4 for one in IDS}
    assert [seen[one]["serial"] for one in IDS] == ["s-a", "s-b", "s-c"]
    assert len({answer["pid"] for answer in seen.values()}) == 1
    assert estate.shelf.batches() == [["1", "2", "3"]]


def test_state_runs_interleave_and_stay_apart(estate):
    for one, run in estate.call("hub.*", "state.apply", "meet", "test=True").items():
        assert names(run) == [f"before {one}", f"meet {one}", f"after {one}"]
        assert [state["__run_num__"] for state in run.values()] == [0, 1, 2]
        assert all(state["result"] for state in run.values())
        seen = next(state["changes"] for state in run.values() if state["changes"])
        assert (seen["ids"], seen["low"], seen["env"]) == ([one] * 4, f"meet {one}", "base")
        assert seen["test"] is True


def test_highstate_has_its_own_top_match_master_tops_and_fresh_pillar(estate):
    own = estate.pillar / "own.sls"
    own.write_text(own.read_text().replace("edition: 1", "edition: 2"))
    runs = estate.call("hub.*", "state.apply")
    assert {one: names(run) for one, run in runs.items()} == {
        A: [f"red {A} 2"],
        B: [f"red {B} 2"],
        C: [f"blue {C}", "from tops"],
    }
    assert [state["result"] for state in runs[A].values()] == [True]
    trial = estate.call(A, "state.apply", "test=True", "pillar={edition: 7}")[A]
    assert [(state["name"], state["result"]) for state in trial.values()] == [(f"red {A} 7", None)]
    assert names(estate.call(A, "state.apply", "red", "saltenv=feature")[A]) == ["branch"]


def test_a_state_run_outlasts_one_exception_on_the_master(estate):
    flag = estate.root / f"stumble.{C}"
    flag.touch()
    assert names(estate.call(C, "state.apply", "blue")[C]) == [f"blue {C}"]
    assert not flag.exists()


def test_a_slow_identity_holds_up_nobody_and_can_be_found(estate):
    gate = estate.root / "gate"
    jid = estate.publish("hub.*", "state.apply", "slow", f"pillar={{gate: {gate}}}")
    assert sorted(estate.returns(jid, 2)) == [B, C]
    eventually(lambda: not estate.call(C, "saltutil.running")[C])
    found = estate.call("hub.*", "saltutil.find_job", jid)
    assert (found[A]["fun"], found[C]) == ("state.apply", {})
    assert f"with jid {jid}" in estate.call(A, "state.apply", "red")[A][0]
    queued = estate.publish(A, "state.apply", "blue", "queue=True")
    gate.touch()
    assert names(estate.returns(jid, 3)[A]) == [str(gate)]
    assert names(estate.returns(queued, 1)[A]) == [f"blue {A}"]


def test_a_batch_goes_on_past_a_slow_identity(estate):
    gate = estate.root / "batch-gate"
    job = ["hub.*", "state.apply", "slow", f"pillar={{gate: {gate}}}"]
    with estate.events("salt/job/*/ret/*") as events, ThreadPoolExecutor() as pool:
        batch = pool.submit(estate.run, "salt", "-b2", "-t60", *job)
        try:
            early = events.take(2, lambda event: event["fun"] == "state.apply")
        finally:
            gate.touch()
    assert sorted(event["id"] for event in early) == [B, C]
    assert batch.result().returncode == 0


def test_kill_job_ends_only_the_targeted_identities(estate):
    gate = estate.root / "gate2"
    jid = estate.publish("hub.*", "box.wait_for", str(gate))
    assert "Signal 9" in estate.call(A, "saltutil.kill_job", jid)[A]
    gate.touch()
    eventually(lambda: estate.status("hub")["jobs"] == 0)
    assert estate.returns(jid, 2) == {B: True, C: True}
    jid = estate.publish("hub.*", "test.sleep", "600")
    assert len(estate.call("hub.*", "saltutil.kill_job", jid)) == 3
    eventually(lambda: estate.status("hub")["jobs"] == 0)


@pytest.mark.parametrize(
    "call",
    [
        ("cmd.run", "touch {marker}"),
        ("file.touch", "{marker}"),
        ("pkg.version", "bash"),
        ("grains.setval", "a", "b"),
        ("test.get_opts",),
        ("box.anywhere",),
        ("box.shell", "touch {marker}"),
    ],
)
def test_functions_never_act_on_the_machine(estate, call):
    marker = estate.root / "marker"
    answers = estate.call("*", *(part.format(marker=marker) for part in call), full=True)
    assert len(answers) == 4
    assert all(REFUSED in answer["ret"] and answer["retcode"] for answer in answers.values())
    assert not marker.exists()


def test_states_never_act_on_the_machine(estate):
    marker = estate.root / "marker"
    touch = f"touch {marker}"
    forbidden = {
        "file": {"file.managed": [{"name": str(marker)}]},
        "watcher": {"cmd.wait": [{"name": touch}, {"watch": ["fine"]}]},
        "onlyif": {"test.nop": [{"onlyif": touch}]},
        "unless": {"test.nop": [{"unless": [touch]}]},
        "condition": {"test.nop": [{"unless": [{"fun": "cmd.run", "cmd": touch}]}]},
        "check_cmd": {"test.nop": [{"check_cmd": [touch]}]},
        "creates": {"test.nop": [{"creates": "/"}]},
        "slot": {"test.nop": [{"name": f"__slot__:salt:cmd.run('{touch}')"}]},
        "module": {"module.run": [{"cmd.run": [touch]}]},
    }
    allowed = {
        "fine": {"test.succeed_with_changes": [{"onlyif": [{"fun": "test.true"}]}]},
        "echo": {"module.run": [{"test.echo": ["hello"]}, {"parallel": True}]},
    }
    header = "# platforms: [any]\n"
    write_tree(
        estate.states,
        {
            "machine.sls": header + json.dumps(allowed | forbidden),
            "jinja.sls": header + f"{{{{ salt.cmd.run('{touch}') }}}}",
        },
    )
    for run in estate.call(["hub", A], "state.apply", "machine", tgt_type="list").values():
        states = {state["__id__"]: state for state in run.values()}
        assert {name for name in states if REFUSED in states[name]["comment"]} == set(forbidden)
        assert {name for name in states if states[name]["result"]} == set(allowed)
    assert REFUSED in estate.call("hub", "state.apply", "jinja")["hub"][0]
    assert "cannot run states with cache" in estate.call(A, "state.apply", "cache=True")[A]
    assert not marker.exists()


def test_the_parents_secrets_and_the_machines_grains_stay_away(estate):
    assert estate.call("hub", "config.get", "proxy:proxytype") == {"hub": "shelf"}
    for call in (["get", "proxy"], ["get", "proxy:password"], ["option", "returner.password"]):
        assert "**********" in str(estate.call("hub", f"config.{call[0]}", call[1]))
    options = estate.call("hub", "config.items")["hub"]
    # Its name does not tell that this one is secret.
    del options["pillar"]["shelf_login"]
    assert SECRET not in str(options)
    assert SECRET not in estate.call(A, "box.everything")[A]
    assert sorted(estate.call(A, "pillar.items")[A]) == ["edition", "me", "mine_functions", "paint"]
    common = {"id", "identity_parent", "kernel", "os", "os_family", "platform"}
    common |= {"saltversion", "saltversioninfo"}
    assert estate.call(["hub", B], "grains.ls", tgt_type="list") == {
        "hub": sorted(common),
        B: sorted({*common, *BOXES["2"]}),
    }
    assert REFUSED in estate.call(A, "identities.status")[A]


def test_failures_are_reported_as_a_minion_would(estate):
    assert "is not available" in estate.call(A, "box.nothing")[A]
    assert "invalid arguments" in estate.call(A, "box.paint")[A]
    assert all("ended early" in text for text in estate.call("hub.*", "box.crash").values())
    assert "box.paint" in estate.call(A, "sys.list_functions")[A]
    assert "cmd.run" not in estate.call(A, "sys.list_functions")[A]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("box.pain", "box.paint"), ("bxo.paint", "box.paint"), ("tset.ping", "test.ping")],
)
def test_a_misspelt_function_is_not_available(estate, typed, meant):
    assert estate.call(A, typed, full=True)[A] == {
        "ret": f"'{typed}' is not available. Did you mean '{meant}'?",
        "retcode": 254,
    }


def test_a_misspelt_state_is_not_found(estate):
    [state] = estate.call(A, "state.high", json.dumps({"a": {"bxo": ["met"]}}))[A].values()
    assert not state["result"] and "not available. Did you mean 'box.met'?" in state["comment"]


def test_the_states_that_it_may_run_are_documented(estate):
    assert "in the middle of a state" in estate.call(A, "sys.state_doc", "box")[A]["box.met"]
    assert estate.call(A, "sys.state_argspec", "box.met")[A]["box.met"]["args"] == ["name"]
    assert estate.call(A, "sys.list_state_functions", "box", "file") == {
        A: ["box.awaited", "box.met"]
    }
    modules = estate.call(A, "sys.list_state_modules")[A]
    assert "test" in modules and "cmd" not in modules


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (["module.run", "test.true"], "'module.run' is not available"),
        (["state.single", "module.run", "test.echo", "text=hello"], "'ret': 'hello'"),
        (["state.single", "module.run", "box.wait_for", "path=/"], "'ret': True"),
        (["state.single", "module.run", "test.true"], "'ret': True"),
        (["state.single", "module.run", "cmd.run", "cmd=id"], REFUSED),
        (["state.single", "module.run", "bxo.paint"], "bxo.paint is not available"),
        (["state.single", "cmd.run", "id"], REFUSED),
        (["state.low", '{"state": "module", "fun": "run", "name": "test.true"}'], "'ret': True"),
        (["state.high", '{"a": {"module": ["run", {"box.wait_for": ["/"]}]}}'], "'result': True"),
        (["state.high", '{"a": {"module": ["run", {"box.shell": ["id"]}]}}'], REFUSED),
        (["state.high", '{"a": {"module": ["run", {"state.sls": ["blue"]}]}}'], f"blue {A}"),
    ],
)
def test_module_run_works_or_is_refused_without_a_traceback(estate, call, expected):
    answer = str(estate.call(A, *call)[A])
    assert expected in answer and "Traceback" not in answer, answer


def test_a_blackout_holds_for_jobs_commands_and_each_part_of_a_compound_command(estate):
    own = estate.pillar / "own.sls"
    before = own.read_text()
    blackout = "minion_blackout: {{ grains.serial == 's-a' }}\n"
    own.write_text(before + blackout + "minion_blackout_whitelist: [test.true]\n")
    estate.call("hub.*", "saltutil.refresh_pillar")
    for call in (["test.ping"], ["state.apply", "blue"], ["saltutil.running"]):
        answers = estate.call("hub.*", *call, full=True)
        assert [one for one in IDS if "blackout" in str(answers[one]["ret"])] == [A]
        assert answers[A]["retcode"]
    both = estate.salt(A, "test.true,test.false", ",")[A]
    assert both["test.true"] is True and "blackout" in both["test.false"]
    own.write_text(before)
    estate.call("hub.*", "saltutil.refresh_pillar")
    assert estate.call(A, "test.ping") == {A: True}


def test_an_object_that_is_down_fails_its_own_ping_alone(estate):
    estate.shelf.fill(BOXES | {"2": BOXES["2"] | {"lost": True}})
    answers = estate.call("*", "test.ping", full=True)
    estate.shelf.fill(BOXES)
    assert answers.pop(B) == {"ret": False, "retcode": 1}
    assert answers == {one: {"ret": True, "retcode": 0} for one in ("hub", A, C)}
    assert estate.status("hub")["errors"] == {}


def test_a_misspelt_proxytype_is_named_by_the_status(estate):
    report = estate.runner("identities.status")
    assert (report["hub"]["identities"], report["hub"]["errors"]) == (3, {})
    assert (
        "'shlef', which _proxy/ lacks. Did you mean 'shelf'?" in report["typo"]["errors"]["start"]
    )
    # A proxy that is running when the mistake is made says so itself.
    proxy = estate.pillar / "proxy.sls"
    before = proxy.read_text()
    proxy.write_text(before.replace('"shelf"', '"shlef"'))
    estate.call("hub", "saltutil.refresh_pillar")
    error = eventually(lambda: estate.status("hub")["errors"])["discovery"]
    proxy.write_text(before)
    estate.call("hub", "saltutil.refresh_pillar")
    assert "'shlef' is no provider" in error and "Did you mean 'shelf'?" in error
    eventually(lambda: not estate.status("hub")["errors"])


def test_mine(estate):
    expected = {A: "s-a", B: "s-b", C: "s-c"}
    eventually(lambda: estate.call(A, "mine.get", "hub.*", "serial")[A] == expected)


def test_pillar_schedules_run_as_one_job_and_are_confined(estate):
    marker = estate.root / "marker"
    schedule = {
        "meet": {"function": "box.whoami", "hours": 1, "run_on_start": True},
        "shell": {
            "function": "cmd.run",
            "args": [f"touch {marker}"],
            "hours": 1,
            "run_on_start": True,
        },
    }
    own = estate.pillar / "own.sls"
    before = own.read_text()
    own.write_text(before + f"schedule: {json.dumps(schedule)}\n")
    estate.shelf.batches()
    with estate.events("salt/job/*/ret/*") as events:
        estate.call("hub.*", "saltutil.refresh_pillar")
        returns = events.take(6, lambda event: "schedule" in event)
    own.write_text(before)
    estate.call("hub.*", "saltutil.refresh_pillar")
    assert {one["id"]: one["return"]["ids"] for one in returns if one["schedule"] == "meet"} == {
        one: [one] * 4 for one in IDS
    }
    assert all(REFUSED in one["return"] for one in returns if one["schedule"] == "shell")
    assert estate.shelf.batches() == [["1", "2", "3"]]
    assert not marker.exists()


def test_grains_follow_our_own_change_before_the_job_returns(estate):
    assert estate.call(B, "box.paint", "green") == {B: "green"}
    assert estate.call("colour:green", "grains.get", "colour", tgt_type="grain") == {B: "green"}
    assert refresh(estate, BOXES) == {"added": [], "removed": [], "changed": [B]}


def test_an_unchanged_refresh_compiles_no_pillar(estate):
    with estate.events("minion/refresh/*") as events:
        # The events of earlier tests may still be on their way.
        estate.call(A, "saltutil.refresh_pillar")
        events.take(1, lambda event: event["Minion data cache refresh"] == A)
        assert refresh(estate, BOXES) == {"added": [], "removed": [], "changed": []}
        estate.call(C, "saltutil.refresh_pillar")
        assert events.take(1)[0]["Minion data cache refresh"] == C


def test_a_new_identity_signs_in_once(estate):
    """Its start event and its pillar leave together, and two sign-ins could get two keys."""
    new = "hub.box.once"
    with estate.events("salt/auth") as events:
        refresh(estate, BOXES | {"9": {"name": "once"}})
        assert estate.call(new, "test.ping") == {new: True}
        events.take(1, lambda event: event["id"] == new)
        assert events.count(0.5) == 0
    refresh(estate, BOXES, "confirm=True")


def test_identities_come_and_go(estate):
    report = refresh(estate, BOXES | {"0": {"name": "a", "serial": "new", "colour": "pink"}})
    [newcomer] = report["added"]
    assert newcomer.startswith(f"{A}-")
    assert estate.call("paint:pink", "grains.get", "serial", tgt_type="pillar") == {newcomer: "new"}
    eventually(lambda: newcomer in estate.call(A, "mine.get", "*", "serial")[A])
    # It still returns, though its own job removed it.
    assert estate.call(newcomer, "box.discard") == {newcomer: True}
    eventually(lambda: newcomer not in estate.accepted())
    cache = estate.root / "master/var/cache/salt/master"
    eventually(
        lambda: (
            not [path for path in cache.glob(f"*/{newcomer}*") if path.parent.name != "sessions"]
        )
    )
    assert not (cache / ".dfn").exists()


def test_a_failed_empty_or_shrunken_discovery_removes_nothing_until_confirmed(estate):
    estate.shelf.path.unlink()
    assert "out of reach" in estate.call("hub", "saltutil.refresh_identities")["hub"]
    assert estate.call("*", "test.ping") == dict.fromkeys(["hub", *IDS], False)
    assert estate.status("hub")["errors"] == {"discovery": "The shelf is out of reach"}
    assert refresh(estate, {})["unconfirmed"] == IDS
    assert refresh(estate, {"1": BOXES["1"]})["unconfirmed"] == [B, C]
    assert estate.accepted() == {"hub", *IDS}
    assert refresh(estate, {"1": BOXES["1"]}, "confirm=True")["removed"] == [B, C]
    assert estate.accepted() == {"hub", A}
    refresh(estate, BOXES)
    assert estate.call("*", "test.ping") == dict.fromkeys(["hub", *IDS], True)


def test_an_inventory_that_shrinks_in_steps_is_held_too(estate):
    more = {str(number): {"name": f"more{number}"} for number in (4, 5)}
    refresh(estate, BOXES | more)
    refresh(estate, BOXES)
    eventually(lambda: estate.accepted() == {"hub", *IDS})
    assert refresh(estate, {key: BOXES[key] for key in "12"})["unconfirmed"] == [C]
    assert estate.accepted() == {"hub", *IDS}
    refresh(estate, BOXES, "confirm=True")


def test_a_rejected_key_costs_one_identity(estate):
    (estate.pki / "minions" / B).rename(estate.pki / "minions_rejected" / B)
    refresh(estate, BOXES)
    assert estate.status("hub")["refused"] == {B: "its key is rejected"}
    assert estate.call("hub.*", "test.ping") == {A: True, C: True}
    (estate.pki / "minions_rejected" / B).unlink()
    refresh(estate, BOXES)
    assert estate.call(B, "test.ping") == {B: True}


def test_the_job_after_a_sync_runs_the_new_code(estate):
    module = "from saltern.platforms import declare\nimport edition\ndeclare('box')\n"
    write_tree(estate.states, {"_modules/book.py": module + "def read(): return edition.TEXT"})
    pid = estate.status("hub")["pid"]
    for text in ("first", "the second"):
        write_tree(estate.states, {"_utils/edition.py": f"TEXT = {text!r}"})
        synced = estate.call("*", "saltutil.sync_all", "base")
        assert (synced["hub"]["utils"], synced[A]) == (["utils.edition"], {})
        assert estate.call(A, "book.read") == {A: text}
    assert estate.status("hub")["pid"] == pid


def test_a_run_that_syncs_a_release_keeps_the_modules_that_fit_its_library(estate):
    path = "_modules/saltern_platforms.py"
    sls = """
        # platforms: [any]
        {% do salt['saltutil.sync_modules']('base') %}
        has it {{ 'saltern.platforms' in salt }}: test.nop
        """
    write_tree(estate.states, {path: "from saltern import later_release", "upgrade.sls": sls})
    run = estate.call("hub", "state.apply", "upgrade")["hub"]
    (estate.states / path).unlink()
    synced = estate.call("hub", "saltutil.sync_modules", "base")["hub"]
    assert [state["name"] for state in run.values()] == ["has it True"]
    assert synced == ["modules.saltern_platforms"]


def test_the_hub_restarts_when_its_own_code_has_changed(estate):
    pid, path = estate.status("hub")["pid"], "_utils/saltern/identities/parent/commands.py"
    newer = (REPO / path).read_text().replace('"last_discovery":', '"newer":')
    write_tree(estate.states, {path: newer})
    estate.call("hub", "saltutil.sync_utils", "base")
    eventually(lambda: "newer" in (estate.status_if_up("hub") or {}))
    assert estate.status("hub")["pid"] != pid


def test_it_recovers_from_its_own_crash_with_the_provider_down(estate):
    pid = estate.status("hub")["pid"]
    estate.shelf.path.unlink()
    os.kill(pid, signal.SIGKILL)
    eventually(lambda: (estate.status_if_up("hub") or {"pid": pid})["pid"] != pid)
    assert estate.call("hub.*", "test.ping") == dict.fromkeys(IDS, False)
    estate.shelf.fill(BOXES)
    eventually(lambda: not estate.status("hub")["errors"])


def test_it_follows_a_rotation_of_the_masters_key(estate):
    (estate.pki / "minions/retired").write_text((estate.pki / "minions/hub").read_text())
    with estate.events("key") as events:
        estate.run("salt-key", "-y", "-d", "retired")
        events.take(1, lambda event: event.get("rotate_aes_key"))
    assert estate.call("hub.*", "grains.get", "serial") == {A: "s-a", B: "s-b", C: "s-c"}


def test_it_recovers_from_a_master_restart_with_new_keys(estate):
    estate.stop("master")
    for session in (estate.root / "master/var/cache/salt/master/sessions").iterdir():
        session.unlink()
    estate.start_master()
    eventually(lambda: estate.status_if_up("hub"))
    assert estate.call("hub.*", "pillar.keys", "mine_functions") == {one: ["serial"] for one in IDS}
    assert names(estate.call(C, "state.apply", "blue")[C]) == [f"blue {C}"]


def test_on_a_salt_that_it_cannot_confine_the_parent_says_so_and_can_be_repaired(
    estate, tmp_path, monkeypatch
):
    estate.stop("hub")
    renamed = changed_salt(tmp_path, {"loader/lazy.py": {"_iter_files": "_each_file"}})
    monkeypatch.setenv("PYTHONPATH", renamed["PYTHONPATH"])
    estate.start_minion("hub", proxy=True, wait=False)
    eventually(lambda: estate.call("hub", "test.ping", timeout=5) == {"hub": True}, seconds=240)
    marker = estate.root / "marker"
    for call in (["identities.status"], ["cmd.run", f"touch {marker}"], ["state.apply"]):
        assert "the probe 'hub confines modules' fails" in estate.call("hub", *call)["hub"]
    assert not marker.exists()
    write_tree(estate.states, {"_modules/repair.py": ""})
    assert estate.call("hub", "saltutil.sync_modules", "base") == {"hub": ["modules.repair"]}


def test_revoking_the_parent_revokes_its_identities(estate):
    assert estate.runner("identities.list") == {"hub": IDS}
    estate.run("salt-key", "-y", "-d", "hub")
    estate.stop("hub")
    eventually(lambda: not estate.accepted() & set(IDS))
