"""The master never guesses what only a minion knows, and never acts for one."""

import json

import pytest
import salt.cache

from saltern.compat.versions import MODERN
from support import REPO
from support.review import MINIONS, Master

CALLS = {
    "salt['cmd.run']('touch MARK')": "cmd.run",
    "salt.file.touch('MARK')": "file.touch",
    "salt['file.file_exists']('/etc')": "file.file_exists",
    "'pkg.version' in salt": "pkg.version",
    "salt['site.other']()": "site.other",
    "'sh' | which": "the filter which",
    "'localhost' | dns_check(80)": "the filter dns_check",
    "['http://127.0.0.1:9'] | map('http_query') | list": "the filter http_query",
    "8 | random_str": "the filter random_str",
    "None | strftime": "the filter strftime",
    "1 | own": "the filter own",
    "opts.cachedir": "the option cachedir",
    "salt['config.get']('pki_dir')": "the option pki_dir",
    "salt['config.get']('vault')": "sdb",
    "opts | json": "all of opts",
    "proxy['a.b']()": "proxy",
    "salt['cp.get_file_str']('/etc/passwd')": "a file that is not on the file server",
    "salt['slsutil.renderer'](string=grains.claim)": "a template that no file spells out",
    "salt['slsutil.renderer']('salt://python.sls')": "the renderer py",
    "salt['pillar.get']('a', pillarenv='dev')": "pillar.get from another environment",
}
PYTHON = "#!py\ndef run():\n    open('MARK', 'w')\n    return {}"
CLAIM = "{{ 6 * 7 }}"
INJECTION = f"""x
/jinja: {{file.managed: [template: jinja, contents: '{CLAIM}']}}
/python: {{file.managed: [template: py, source: salt://python.sls]}}
/outside: {{file.managed: [source: /etc/passwd]}}
/grain: {{file.managed: [template: jinja, contents_grains: claim]}}
/pillar: {{file.managed: [template: jinja, contents_pillar: claim]}}"""
FILES = {
    **{f"states/call{n:02}.sls": f"#\n{{% do {call} %}}" for n, call in enumerate(CALLS)},
    "pillar/top.sls": "base: {'*': [all]}",
    "pillar/all.sls": "vault: sdb://vault/a\nclaim: {{ grains.claim | json }}\n"
    "own: '{% raw %}{{ grains.cpus }} cores{% endraw %}'",
    "states/python.sls": PYTHON,
    "states/twice.sls": "#!jinja|jinja|yaml\na: {test.nop: [n: {{ grains.claim }}]}",
    "states/pasted.sls": "a:\n  test.nop:\n    - n: {{ grains.injection }}",
    "states/authored.sls": "/own: {file.managed: [template: jinja, contents_pillar: own]}",
    "states/escape.sls": "{% include '../pillar/all.sls' %}",
    "states/asks.sls": """
        include: [behind]
        fixed: {pkg.installed: [version: {{ salt['pkg.version']('a') }}]}
        user_{{ grains.cpus }}: test.nop
    """,
    "states/behind.sls": "included: test.nop",
    "states/leans.sls": """
        extend: {fixed: {pkg.installed: [refresh: true]}}
        a: {test.nop: [require: [pkg: fixed, test: user_2, included, sls: asks, service: fixed]]}
        /asks: {file.managed: [source: salt://asks.jinja, template: jinja]}
        /edited: {file.managed: [contents: a]}
        edit: {file.append: [name: /edited, text: b]}
    """,
    "states/asks.jinja": "#\n{{ salt['network.ip_addrs']() }}",
    "states/mine.sls": "/peers: {file.serialize: [dataset: {{ salt['mine.get']('*', 'ip') }}]}",
    "states/slow.sls": "{% for a in range(99999) %}\n{% for b in range(99999) %}"
    "{% endfor %}{% endfor %}",
    "states/_modules/filters.py": "@jinja_filter('own')\ndef own(value): ...",
    "code/_modules/site.py": "def other(): open('MARK', 'w')",
}


@pytest.fixture(scope="module")
def master(tmp_path_factory):
    root = tmp_path_factory.mktemp("unknown")
    files = {name: text.replace("MARK", str(root / "mark")) for name, text in FILES.items()}
    minions = {"web1": MINIONS["web1"] | {"claim": CLAIM, "injection": INJECTION}}
    yield Master(root, files, minions | {"db1": MINIONS["db1"] | {"claim": ""}})
    assert not (root / "mark").exists()


def test_an_sls_that_asks_the_minion_is_listed_with_its_call(master):
    report = master.render("web1", "call*,python,twice")
    found = [(each["sls"], each["call"], each["line"]) for each in report["unknown"]]
    calls = [(f"call{number:02}", call, 2) for number, call in enumerate(CALLS.values())]
    assert found == [*calls, ("python", "the renderer py", 0), ("twice", "the renderer jinja", 0)]
    assert (report["states"], report["errors"], report["retcode"]) == ([], [], 0)


def test_a_claim_cannot_have_the_master_render_or_read_anything(master):
    report = master.render("web1", "pasted,authored")
    assert {each["path"]: each["call"] for each in report["unknown"]} == {
        **dict.fromkeys(("/jinja", "/grain", "/pillar"), "a template that no file spells out"),
        "/python": "template: py",
        "/outside": "a source that is not on the file server",
    }
    assert report["files"] == {"/own": "2 cores\n"}
    (error,) = master.render("web1", "escape")["errors"]
    assert error["message"] == "there is no template '../pillar/all.sls' to import"


def test_only_a_requisite_that_an_unknown_sls_might_satisfy_is_excused(master):
    report = master.render("web1", "asks,leans")
    assert [error["message"].split("`")[1] for error in report["errors"]] == ["service: fixed"]


def test_a_file_that_is_unknown_leaves_its_state_known(master):
    leans = master.root / "states/leans.sls"
    leans.with_name("known.sls").write_text(leans.read_text().replace(", service: fixed", ""))
    report = master.render("web1", "asks,known")
    assert [low["__id__"] for low in report["states"]] == ["a", "/asks", "/edited", "edit"]
    assert (report["files"], report["errors"]) == ({}, [])
    assert [tuple(each.values()) for each in report["unknown"]] == [
        ("asks", None, "pkg.version", "states/asks.sls", 2),
        ("known", "/asks", "network.ip_addrs", "states/asks.jinja", 2),
        ("known", "/edited", "file.append", "states/known.sls", 5),
    ]


def test_the_mine_is_the_masters_and_keeps_its_restrictions(master):
    private = {"__saltmine_acl__": 1, "__data__": "10.0.0.2", "allow_tgt": "db*"}
    for minion, ip in (("web1", "10.0.0.1"), ("db1", private)):
        where = ("mine", minion) if MODERN else (f"minions/{minion}", "mine")
        salt.cache.factory(master.opts).store(*where, {"ip": ip})
    assert master.render("web1", "mine")["files"] == {"/peers": "web1: 10.0.0.1\n"}
    assert "db1: 10.0.0.2" in master.render("db1", "mine")["files"]["/peers"]


def test_the_baseline_of_a_host_is_known(tmp_path):
    files = {
        "pillar/top.sls": "base: {'*': [all]}",
        "pillar/all.sls": "vsphere: {baseline: {ssh: {running: false}}}",
    }
    roots = {"base": [str(REPO / "states")]}
    master = Master(tmp_path, files, {"host": {"platform": "esxi"}}, file_roots=roots)
    report = master.render("host", "vsphere.baseline")
    assert (report["errors"], report["warnings"], report["unknown"]) == ([], [], [])
    assert [(low["name"], low["running"]) for low in report["states"]] == [("TSM-SSH", False)]


def test_a_render_ends_at_its_deadline(tmp_path):
    files = {"states/slow.sls": FILES["states/slow.sls"], "states/top.sls": "base: {'*': [slow]}"}
    (error,) = Master(tmp_path, files, **{"saltern.render_deadline": 0.3}).check()["errors"]
    assert (error["file"], error["minions"]) == ("states/slow.sls", sorted(MINIONS))
    assert "longer than 0.3 seconds, the limit in saltern.render_deadline" in error["message"]


def test_without_unmask_no_pillar_value_is_shown(tmp_path):
    files = {
        "pillar/top.sls": "base: {'*': [all]}",
        "pillar/all.sls": "password: hunter2\nname: nginx",
        "states/a.sls": """
            echo {{ pillar.password }}: cmd.run
            encoded: {cmd.run: [name: echo {{ pillar.password | base64_encode }}]}
            /etc/nginx/{{ pillar.password }}: {file.managed: [contents_pillar: password]}
            {{ pillar.name }}: {service.running: [watch: [cmd: echo {{ pillar.password }}]]}
        """,
    }
    report = Master(tmp_path, files).render("web1", "a", unmask=False)
    assert report["files"] == {"/etc/nginx/<hidden>": "<hidden>"}
    names = ["echo <hidden>", "<hidden>", "/etc/nginx/<hidden>", "nginx"]
    assert [low["name"] for low in report["states"]] == names
    assert "hunter2" not in json.dumps(report)
