"""One ordinary minion with several providers: devices, and real PostgreSQL and MariaDB."""

import contextlib
import json
import shutil

import psutil
import pytest
import yaml

from saltern.compat.versions import MODERN
from support import REPO, eventually, write_tree
from support.identities import HubEstate
from support.manual import examples
from support.providers import PASSWORD, MariaDB, PostgreSQL, certificate, start_parent

REFUSED = "failure_invalid_platform"
SECRET = "the-lamps-password"
LAMPS = [f"site.lamp.l{number}" for number in range(4)]
D1, D2, SWITCH = "site.dummy.d1", "site.dummy.d2", "site.napalm.sw1"
PG, PG_SHOP = "site.postgres.db1", "site.postgres_database.db1.shop"
MY, MY_SHOP = "site.mysql.db2", "site.mysql_database.db2.shop"
EVERYONE = {"site", *LAMPS, D1, D2, SWITCH, PG, PG_SHOP, MY, MY_SHOP}
FACTS = {"vendor": "Mock", "model": "M1", "os_version": "1.2", "hostname": "sw1", "uptime": 5}
NAPALM_ANSWERS = {
    "get_facts.1": FACTS,
    "load_merge_candidate.1": {},
    "compare_config.1": {"diff": "+hostname new"},
    "commit_config.1": {},
    "discard_config.1": {},
}


@pytest.fixture(scope="module")
def estate():
    with contextlib.ExitStack() as stack:
        estate = stack.enter_context(HubEstate(["site"]))
        estate.start_master()
        estate.pg, estate.my = stack.enter_context(PostgreSQL()), stack.enter_context(MariaDB())
        for server in (estate.pg, estate.my):
            server.sql("CREATE DATABASE shop")
        answers = {name: json.dumps(answer) for name, answer in NAPALM_ANSWERS.items()}
        estate.lab = write_tree(estate.root / "lab", answers | {"watts": "40"})
        shutil.copytree(REPO / "test/support/devices_tree", estate.states, dirs_exist_ok=True)
        switch = {"proxytype": "napalm", "driver": "mock", "host": "127.0.0.1", "passwd": SECRET}
        switch |= {"username": "operator", "optional_args": {"path": str(estate.lab)}}
        lamps = {"proxytype": "lamp", "modules": ["lamp"], "password": SECRET}
        estate.providers = {
            "net": {
                "proxytype": "devices",
                "defaults": {"proxytype": "dummy"},
                "devices": {"d1": None, "d2": {"grains": {"rack": 7}}, "sw1": switch},
            },
            "lamps": {
                "proxytype": "devices",
                "max_processes": 2,
                "defaults": lamps | {"folder": str(estate.lab)},
                "devices": {f"l{number}": {"host": f"h{number}"} for number in range(4)},
            },
            "pg": {"proxytype": "postgres", "servers": {"db1": estate.pg.login}},
            "my": {"proxytype": "mysql", "servers": {"db2": estate.my.login}},
        }
        give(estate)
        engines = [{"identities": {"pillar": f"identity_providers:{n}"}} for n in estate.providers]
        engines += [{"identities": {"proxytype": "postgress"}}]
        peers = ["devices", "databases", *(["saltext-napalm", "saltext-mysql"] if MODERN else [])]
        start_parent(estate, "site", engines, peers)
        eventually(lambda: estate.accepted() == EVERYONE or print(estate.status("site")), 60, 2)
        yield estate


def give(estate, **changes):
    """Write the pillar, with a top file that is too loose. Changes are by provider."""
    providers = {name: own | changes.get(name, {}) for name, own in estate.providers.items()}
    pillar = {"identity_providers": providers, "postgres.host": "elsewhere.invalid"}
    write_tree(estate.pillar, {"top.sls": "base: {'*': [all]}", "all.sls": json.dumps(pillar)})


def refresh(estate, provider, *arguments):
    arguments = (f"provider={provider}", *arguments)
    return estate.call("site", "saltutil.refresh_identities", *arguments)["site"]


@contextlib.contextmanager
def changed(estate, provider, **changes):
    """Give a provider other settings for the length of a block, which gets the report."""
    give(estate, **{provider: changes})
    try:
        yield refresh(estate, provider)
    finally:
        give(estate)
        refresh(estate, provider, "confirm=True")


@contextlib.contextmanager
def flag(estate, *names):
    write_tree(estate.lab, dict.fromkeys(names, ""))
    try:
        yield
    finally:
        for name in names:
            (estate.lab / name).unlink()


def ask(estate, one, *call):
    return estate.call(one, *call)[one]


def outcomes(run):
    assert isinstance(run, dict), run
    states = sorted(run.values(), key=lambda state: state["__run_num__"])
    assert [state["comment"] for state in states if state["result"] is False] == []
    return {(state["result"], bool(state["changes"])) for state in states}


def converges(estate, one, *call):
    """A state run predicts changes, makes them, and then has none to make."""
    assert {result for result, _ in outcomes(ask(estate, one, *call, "test=True"))} == {None}
    assert outcomes(ask(estate, one, *call)) == {(True, True)}
    assert outcomes(ask(estate, one, *call)) == {(True, False)}


def test_all_answer_and_the_minion_keeps_its_machine(estate):
    assert estate.call("*", "test.ping") == dict.fromkeys(EVERYONE, True)
    answers = estate.call("*", "cmd.run", "echo here")
    assert answers.pop("site") == "here"
    assert [one for one, answer in answers.items() if REFUSED not in answer] == []


def test_a_misconfigured_provider_shows_in_the_status_and_harms_no_other(estate):
    status = estate.status("site")
    assert status["identities"] == len(EVERYONE) - 1
    assert list(status["errors"]) == ["postgress: discovery"]
    assert "Did you mean 'postgres'?" in status["errors"]["postgress: discovery"]
    counts = {name: own["identities"] for name, own in status["providers"].items()}
    assert counts == {"net": 3, "lamps": 4, "pg": 2, "my": 2, "postgress": 0}
    answer = estate.call("site", "saltutil.refresh_identities", full=True)["site"]
    assert (answer["retcode"], list(answer["ret"]["errors"])) == (1, ["postgress: refresh"])
    assert (answer["ret"]["removed"], estate.accepted()) == ([], EVERYONE)


def test_devices_have_their_own_grains(estate):
    assert estate.call(
        "vendor:Mock", "grains.item", "platform", "os", "model", tgt_type="grain"
    ) == {SWITCH: {"platform": "napalm", "os": "mock", "model": "M1"}}
    assert estate.call("rack:7", "grains.get", "dummy_grain_1", tgt_type="grain") == {D2: "one"}
    write_tree(estate.lab, {"watts": "60"})
    assert refresh(estate, "lamps")["changed"] == []
    ask(estate, LAMPS[0], "saltutil.refresh_grains")
    watts = estate.call("site.lamp.*", "grains.get", "watts")
    assert [watts[one] for one in LAMPS] == [60, 40, 40, 40]


def test_devices_do_not_race_for_the_folder_that_every_state_run_makes(estate):
    folder = estate.root / "site/var/cache/salt/minion/identities/accumulator"
    shutil.rmtree(folder, ignore_errors=True)
    assert ask(estate, D1, "test.ping") is True
    assert folder.is_dir()


def test_stock_states_change_one_device(estate):
    sls = "# platforms: [dummy]\ntinc: pkg.removed\nsamba: service.running"
    write_tree(estate.states, {"editor.sls": sls})
    converges(estate, D1, "state.apply", "editor")
    packages = estate.call("site.dummy.*", "pkg.list_pkgs")
    assert ("tinc" in packages[D1], "tinc" in packages[D2]) == (False, True)


def test_napalm_runs_its_functions_and_renders_a_template(estate):
    assert ask(estate, SWITCH, "net.facts")["out"] == FACTS
    write_tree(estate.states, {"name.jinja": "hostname {{ grains.name }}-{{ 'proxy' in opts }}"})
    state = ["state.single", "netconfig.managed", "x", "template_name=salt://name.jinja"]
    for test, result in ((True, None), (False, True)):
        [run] = ask(estate, SWITCH, *state, "debug=True", f"test={test}").values()
        assert run["result"] is result and "hostname sw1-False" in str(run), run


@pytest.mark.parametrize(
    ("one", "call", "expected"),
    [
        (D1, ["file.read", "/etc/hostname"], REFUSED),
        (D1, ["postgres.db_list"], REFUSED),
        (D1, ["state.single", "file.touch", "MARKER"], REFUSED),
        (D1, ["state.single", "pkg.installed", "vim", "onlyif=touch MARKER"], REFUSED),
        (SWITCH, ["pkg.list_pkgs"], REFUSED),
        (SWITCH, ["net.save_config", "path=MARKER"], REFUSED),
        (SWITCH, ["net.load_config", "/etc/hostname"], "must begin with salt://"),
        (SWITCH, ["net.load_config", "text=a", "revert_in=5m"], "with revert_in"),
        (SWITCH, ["net.facts", "force_reconnect=True"], "with force_reconnect"),
        (LAMPS[0], ["lamp.render", "text=x {{ salt['file.touch']('MARKER') }}"], REFUSED),
        (PG, ["postgres.datadir_init", "MARKER"], REFUSED),
        (PG, ["postgres.db_list", "host=127.0.0.2"], "only to its own server"),
        (PG, ["state.single", "postgres_user.present", "a", "db_port=1"], "only to its own server"),
        (MY, ["mysql.db_list", "connection_host=127.0.0.2"], "with connection_host"),
        (MY, ["state.single", "mysql_query.run", "a", "database=a", "query=a", "output=MARKER"],
         "with output"),
    ],
)  # fmt: skip
def test_nothing_reaches_the_machine_or_another_server(estate, one, call, expected):
    marker = estate.root / "marker"
    assert expected in str(ask(estate, one, *(arg.replace("MARKER", str(marker)) for arg in call)))
    assert not marker.exists()


def test_no_two_share_a_connection_and_the_pool_is_bounded(estate):
    (estate.lab / "closed").write_text("")
    seen = estate.call("site.lamp.*", "lamp.whoami", "1")
    assert [(seen[one]["callers"], seen[one]["connections"]) for one in LAMPS] == [
        ([one], [f"h{number}"]) for number, one in enumerate(LAMPS)
    ]
    spans = [own["span"] for own in seen.values()]
    assert max(sum(began <= time < end for began, end in spans) for time, _ in spans) <= 2
    eventually(
        lambda: sorted((estate.lab / "closed").read_text().split()) == ["h0", "h1", "h2", "h3"]
    )


def test_no_login_is_seen(estate):
    write_tree(estate.states, {"look.sls": "# platforms: [any]\n" + LOOK})
    seen = [
        estate.call("site.*", *call)
        for call in (["pillar.raw"], ["grains.items"], ["config.items"], ["state.apply", "look"])
    ]
    assert [len(answers) for answers in seen] == [len(EVERYONE) - 1] * 4
    assert all(outcomes(run) for run in seen[3].values())
    assert ask(estate, SWITCH, "config.get", "proxy") == ""
    assert "operator" not in str(seen)
    with estate.events("lamp/blurt") as events:
        seen += [ask(estate, LAMPS[0], "lamp.blurt"), events.take(1)]
    with flag(estate, "h0.refuses"):
        seen += [ask(estate, LAMPS[0], "lamp.whoami")]
    assert ["**********" in str(answer) for answer in seen[4:]] == [True] * 3
    template = "text=x {{ (opts.get('proxy'), pillar.get('proxy'), salt['config.get']('proxy')) }}"
    assert ask(estate, LAMPS[0], "lamp.render", template) == "x (None, None, '')"
    assert "Lamp logs in with" in estate.log("site")
    everything = str(seen) + estate.log("site") + estate.log("master")
    assert SECRET not in everything and PASSWORD[:10] not in everything


# It raises, for masking would hide a login that it printed.
LOOK = """
{%- set seen = [opts.get('proxy'), opts.get('mysql.pass'), pillar.get('identity_providers')] %}
{%- if seen | select | list %}{{ raise('A template can see a login') }}{% endif %}
look: test.nop
"""


def test_a_hung_device_costs_only_its_deadline(estate):
    with changed(estate, "lamps", connect_timeout=4, job_timeout=6):
        with flag(estate, "h0.hangs", "h1.hangs"):
            answers = estate.call("site.lamp.*", "test.ping")
            assert [answers[one] for one in LAMPS] == [False, False, True, True]
            assert sorted(estate.status("site")["unreachable"]) == LAMPS[:2]
            assert "within 4 s (connect_timeout)" in ask(estate, LAMPS[0], "lamp.whoami")
        pid_file = estate.lab / "pid"
        assert "within 6 s (job_timeout)" in ask(estate, LAMPS[0], "lamp.hang", str(pid_file))
        eventually(lambda: has_ended(pid_file))
    assert all(estate.call("site.lamp.*", "test.ping").values())
    assert estate.status("site")["unreachable"] == {}


def has_ended(pid_file):
    try:
        return psutil.Process(int(pid_file.read_text())).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.one_salt
def test_kill_job_ends_one_device_and_its_programs(estate):
    pid_file = estate.lab / "killed"
    jid = estate.publish(LAMPS[0], "lamp.hang", str(pid_file))
    eventually(lambda: pid_file.exists() and pid_file.read_text())
    assert ask(estate, LAMPS[0], "saltutil.find_job", jid)["fun"] == "lamp.hang"
    assert "Signal 9" in ask(estate, LAMPS[0], "saltutil.kill_job", jid)
    eventually(lambda: has_ended(pid_file))


@pytest.mark.one_salt
def test_devices_come_and_go_and_a_slip_in_one_costs_no_other(estate):
    devices = estate.providers["net"]["devices"] | {"d2": "oops", "D 3": {}}
    devices |= {"d4": {"proxytype": "dumy"}, "l0": {"raise_minion_error": True}}
    with changed(estate, "net", devices=devices) as report:
        assert report["added"] == ["site.dummy.d-3", "site.dummy.l0", "site.dumy.d4"]
        errors = report["errors"]
        assert (report["removed"], sorted(errors)) == (
            [],
            ["discovery of d2", "discovery of d4", "discovery of l0"],
        )
        assert "Did you mean 'dummy'?" in errors["discovery of d4"]
        up = {
            one for one, answer in estate.call("site.dum*", "test.ping").items() if answer is True
        }
        assert up == {D1, "site.dummy.d-3"}
    assert estate.accepted() == EVERYONE


@pytest.mark.one_salt
def test_two_providers_never_take_the_same_id(estate):
    devices = estate.providers["lamps"]["devices"] | {"d1": {"proxytype": "dummy"}}
    with changed(estate, "lamps", devices=devices) as report:
        [second] = report["added"]
        assert second.startswith(f"{D1}-")
        refresh(estate, "net")
    assert estate.accepted() == EVERYONE
    assert refresh(estate, "net", "confirm=True") == {"added": [], "changed": [], "removed": []}


def test_a_highstate_makes_a_role_in_postgresql(estate):
    top, roles = examples("docs/databases.md", "Make a role in PostgreSQL")[1:3]
    write_tree(estate.states, {"top.sls": top, "roles.sls": roles})
    done = estate.run("salt", "-t", "60", "-G", "platform:postgres", "state.apply")
    assert done.returncode == 0, done.stdout
    assert estate.pg.sql("SELECT rolcanlogin FROM pg_roles WHERE rolname = 'app'") == ["t"]
    assert outcomes(ask(estate, PG, "state.apply")) == {(True, False)}


def test_a_postgresql_database_is_its_own_connection(estate):
    query = "SELECT current_database() AS db, ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()"
    assert estate.call("site.postgres*", "postgres.psql_query", query) == {
        PG: [{"db": "postgres", "ssl": "t"}],
        PG_SHOP: [{"db": "shop", "ssl": "t"}],
    }
    converges(estate, PG_SHOP, "state.single", "postgres_schema.present", "sales", "dbname=shop")
    assert estate.pg.sql(r"\dn sales", "shop")


def test_mariadb_runs_its_states(estate):
    [sls] = examples("docs/databases.md", "MySQL and MariaDB")[1:]
    write_tree(estate.states, {"accounts.sls": sls})
    converges(estate, MY, "state.apply", "accounts")
    assert "`shop`" in str(estate.my.sql("SHOW GRANTS FOR app@'%'"))
    answer = ask(estate, MY_SHOP, "mysql.query", "shop", "SELECT DATABASE()")
    assert "[['shop']]" in str(answer), answer


@pytest.mark.one_salt
@pytest.mark.parametrize(("name", "whole", "function"), [
    ("pg", PG, "postgres.db_list"), ("my", MY, "mysql.db_list")
])  # fmt: skip
def test_databases_come_and_go_but_not_with_an_outage(estate, name, whole, function):
    server, quote = getattr(estate, name), '"' if name == "pg" else "`"
    server.sql(f"CREATE DATABASE {quote}host=Wärme{quote}")
    [new] = refresh(estate, name)["added"]
    assert new.endswith(".host-warme") and ask(estate, new, "test.ping") is True
    server.stop()
    try:
        report = refresh(estate, name, "confirm=True")
        assert (report["removed"], len(report["errors"])) == ([], 1)
        assert ask(estate, whole, "test.ping") is False
        assert "ERROR: Cannot connect" in ask(estate, whole, function)
    finally:
        server.start()
    server.sql(f"DROP DATABASE {quote}host=Wärme{quote}")
    assert refresh(estate, name) == {"added": [], "changed": [], "removed": [new]}


@pytest.mark.one_salt
@pytest.mark.parametrize("name", ["pg", "my"])
def test_a_certificate_of_another_signer_is_refused(estate, name, tmp_path):
    [(server, login)] = estate.providers[name]["servers"].items()
    other = {server: login | {"ca_file": str(certificate(tmp_path)[0])}}
    with changed(estate, name, servers=other) as report:
        assert "certificate verify failed" in report["errors"][f"discovery of {server}"]


@pytest.mark.one_salt
def test_the_formula_writes_the_engines_without_a_login_and_follows_pillar(estate):
    folder = estate.root / "formula"
    salt = {"packages": False, "config_dir": str(folder), "service_control": "false"}
    pillar = json.dumps({"salt": salt | {"user": psutil.Process().username()}})
    devices = estate.providers["net"]["devices"] | {"d3": None}
    give(estate, net={"devices": devices})
    run = ask(estate, "site", "state.apply", "identities", f"pillar={pillar}")
    assert (True, True) in outcomes(run) and "site.dummy.d3" in estate.accepted()
    assert yaml.safe_load((folder / "minion.d/providers.conf").read_text()) == {
        "engines": [{"identities": {"pillar": f"identity_providers:{n}"}} for n in estate.providers]
    }
    again = ask(estate, "site", "state.apply", "identities", f"pillar={pillar}")
    assert outcomes(again) == {(True, False)}


@pytest.mark.one_salt
def test_the_ids_of_a_provider_that_is_taken_out_wait_for_confirmation(estate):
    estate.stop("site")
    engines = [{"identities": {"pillar": f"identity_providers:{name}"}} for name in ("lamps", "pg")]
    start_parent(estate, "site", [*engines, {"identities": {"name": "pg"}}], [])
    gone = {one for one in estate.accepted() if one.split(".")[-1] in ("d1", "d2", "d3", "sw1")}
    gone |= {MY, MY_SHOP}
    eventually(lambda: set(estate.status("site").get("unconfirmed", ())) == gone, 60, 1)
    eventually(lambda: "give each a name" in str(estate.status("site")["errors"]), 60, 1)
    assert set(refresh(estate, "lamps", "confirm=True")["removed"]) == gone
    assert estate.accepted() == {"site", *LAMPS, PG, PG_SHOP}
