"""What a commit does to states, as `diff`, the gate and a rollout see it."""

import json

import pytest

from saltern.review import changes, gate
from saltern.review.compile import reach
from saltern.review.diffing import diff
from saltern.review.report import show
from saltern.review.sources import fleet, tree
from support.review import MINIONS, GatedMaster

NGINX = """
/etc/nginx.conf: {file.managed: [source: salt://nginx/nginx.jinja, template: jinja]}
/etc/key: {file.managed: [contents_pillar: key, mode: '0600', watch_in: [service: nginx]]}
/etc/sites: {file.recurse: [source: salt://nginx/sites]}
/etc/app.json: {file.serialize: [dataset: {threads: 1}, serializer: json]}
nginx: {service.running: [watch: [file: /etc/nginx.conf]]}
"""
FILES = {
    "pillar/top.sls": "base: {'*': [all]}",
    "pillar/all.sls": "key: old-secret",
    "states/top.sls": "base: {'*': [by_role], 'web*': [nginx, monitor], 'db*': [asks]}",
    "states/by_role.sls": "include: [roles.{{ grains.roles[0] }}]",
    "states/roles/web.sls": "",
    "states/roles/db.sls": "old: pkg.installed",
    "states/asks.sls": "a: {test.nop: [n: {{ salt['cmd.run']('id') }}]}",
    "states/monitor.sls": "monitor: {test.nop: [require: [service: nginx]]}",
    "states/nginx/init.sls": NGINX,
    "states/nginx/nginx.jinja": "host {{ grains.id }}\ngzip off\n",
    "states/nginx/sites/a": "a\n",
}
CHANGES = {
    "pillar/all.sls": "key: new-secret",
    "states/roles/db.sls": "new: pkg.installed",
    "states/nginx/init.sls": NGINX.replace("0600", "0640").replace("threads: 1", "threads: 2"),
    "states/nginx/nginx.jinja": "host {{ grains.id }}\ngzip on for {{ grains.id }}\n",
    "states/nginx/sites/a": None,
    "states/nginx/sites/b": "b\n",
}


@pytest.fixture
def master(tmp_path):
    return GatedMaster(tmp_path, FILES)


def compare(master, changed, unmask):
    with tree.scratch() as space:
        sides = master.current, master.checkout(changed)
        old, new = (tree.mount(master.opts, space, "base", side) for side in sides)
        report = diff.diff(old, new, fleet.of_master(master.opts), unmask=unmask)
    return report | {"base": "a", "branch": "b", "merge": False}


def test_diff_shows_states_lines_and_restarts_for_each_group(master):
    report = compare(master, CHANGES, unmask=True)
    assert show.render(report).split("\n\n")[2:4] == [
        """2 minions: web1, web2
  ~ file.managed /etc/key
      mode: "0600" -> "0640"
  ~ file /etc/app.json  1 line added, 1 removed
  -       "threads": 1
  +       "threads": 2
  ~ file /etc/key  1 line added, 1 removed
  -     old-secret
  +     new-secret
  ~ file /etc/nginx.conf  1 line added, 1 removed
  -     gzip off
  +     gzip on for <minion id>
  - file /etc/sites/a  no longer managed
  + file /etc/sites/b  1 line added, 0 removed
  +     b
  ! restarts nginx""",
        "1 minion: db1\n  + pkg.installed new\n  - pkg.installed old",
    ]
    users = {each["file"]: each["minions"] for each in report["state_files"]}
    assert users["states/roles/db.sls"] == ["db1"]
    assert [(each["sls"], each["minions"]) for each in report["unknown"]] == [("asks", ["db1"])]


def test_without_unmask_diff_names_files_and_states_only(master):
    report = compare(master, CHANGES, unmask=False)
    assert "secret" not in json.dumps(report)
    text = show.render(report, markdown=True)
    assert "~ file.managed /etc/key: mode\n" in text
    assert "~ file /etc/nginx.conf  1 line added, 1 removed\n- file" in text


def test_diff_tells_a_comment_from_a_change_and_from_a_fault(master):
    comment = compare(master, {"states/nginx/init.sls": f"# A note\n{NGINX}"}, unmask=False)
    assert (comment["affected"], comment["groups"], comment["retcode"]) == (0, [], 1)
    fault = compare(master, {"states/nginx/nginx.jinja": "{{ nothing }}"}, unmask=False)
    (broken,) = fault["broken"]
    assert (broken["file"], broken["minions"]) == ("states/nginx/nginx.jinja", ["web1", "web2"])
    assert fault["retcode"] == 3


@pytest.mark.one_salt
def test_a_rollout_learns_who_changes_and_who_is_unknown(master):
    new = master.checkout({"states/nginx/nginx.jinja": "{{ grains.cpus > 2 and 'x' }}"})
    found = changes.changed_minions(master.opts, master.current, new, "base", MINIONS)
    assert found == {"web1": "changed", "web2": "changed", "db1": "unknown"}
    same = master.checkout({"pillar/all.sls": "key: old-secret\nunread: 1"})
    assert changes.changed_minions(master.opts, master.current, same, "base", ["web1"]) == {}


def test_the_gate_refuses_what_breaks_states_that_render_today(master):
    reason = master.objection({"states/nginx/nginx.jinja": "#\n{{ 1 / (grains.cpus - 4) }}"})
    assert reason.startswith(
        "it would break the states of 1 minion. web2: states/nginx/nginx.jinja:2: ZeroDivisionError"
    )
    assert "salt-key -d web2" in reason
    assert "force=True" in reason


@pytest.mark.one_salt
def test_the_gate_lets_a_minion_stay_broken(tmp_path):
    master = GatedMaster(tmp_path, FILES | {"states/roles/db.sls": "{% if %}"})
    assert master.objection({"states/roles/db.sls": "a: b: c"}) is None


@pytest.mark.one_salt
class TestWithTheRecordOfAnEarlierRun:
    @pytest.fixture(scope="class")
    def master(self, tmp_path_factory):
        master = GatedMaster(tmp_path_factory.mktemp("reach"), FILES)
        assert gate.objection(master.opts, "base", master.checkout({}), master.current) is None
        return master

    def surveyed(self, master, changed):
        everyone, checkout = sorted(MINIONS), master.checkout(changed)
        where = master.opts["conf_file"], "base", str(checkout), None
        found = gate.summaries(*where, everyone, everyone, str(master.current))
        return {minion: [p[0] for _, p in facts["faults"]] for minion, facts in found.items()}

    @pytest.mark.parametrize(
        ("changed", "file"),
        [
            ({"states/nginx/nginx.jinja": "{{ nothing }}"}, "nginx/nginx.jinja"),
            ({"states/nginx/sites/a": None}, "nginx/init.sls"),
            ({"states/nginx/init.sls": NGINX.replace("nginx: {", "web: {")}, "monitor.sls"),
            ({"states/roles/web.sls": "monitor: test.nop"}, "monitor.sls"),
            ({"states/nginx.sls": "{% if %}"}, "nginx.sls"),
            ({"pillar/all.sls": "other: 1"}, "nginx/init.sls"),
        ],
    )
    def test_whatever_a_commit_reaches_is_judged(self, master, changed, file):
        found = self.surveyed(master, changed)
        assert (f"states/{file}" in found["web1"], found["db1"]) == (True, [])

    def test_nothing_else_is_rendered(self, master):
        # A record that leaves a file out shows that the gate does not look at it.
        path = reach.record_path(master.opts, "base", master.current)
        whole, broken = path.read_text(), {"states/monitor.sls": "{% if %}"}
        path.write_text(whole.replace("monitor.sls", "other.sls"))
        assert self.surveyed(master, broken)["web1"] == []
        path.write_text(whole[:99])
        assert self.surveyed(master, broken)["web1"] == ["states/monitor.sls"]
        path.write_text(whole)
