import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from saltern.errors import SalternError
from saltern.review import pillar_values
from saltern.review.report import show
from saltern.review.sources.state_files import StateFiles
from support import write_tree
from support.review import Master, places

BASE = {
    "tower.sls": "base: [common, {'web*': [web]}, 'hosts/{{ minion_id }}']",
    "common.sls": "app: {port: 80, debug: 1, password: s3cret-old}\nold: {a: 1}\nlist: [a]",
    "web.sls": "threads: {{ grains.cpus }}\nlist: [b]",
    "hosts/db1.sls": "app: {port: 5432}",
    "states/top.sls": "{{ saltenv }}: {'*': [base], 'web*': [nginx, legacy]}",
    "states/base.sls": "",
    "states/legacy.sls": "",
    "states/backup.sls": "",
    "states/by_hand.sls": "",
    "states/nginx/init.sls": "include: [.config]",
    "states/nginx/config.sls": "a: {file.managed: [source: 'salt://{{ tpldir }}/files/a.conf']}",
    "states/nginx/files/a.conf": "old",
}


def two_trees(root, changes, base=BASE, **options):
    files = {f"trees/base/{name}": text for name, text in base.items()}
    files |= {
        f"trees/new/{name}": text for name, text in (base | changes).items() if text is not None
    }
    defaults = {
        "ext_pillar": [{"tower": "ROOT/trees/__env__/tower.sls"}],
        "file_roots": {"__env__": ["ROOT/trees/__env__/states"]},
    }
    return Master(root, files, **defaults | options)


@pytest.fixture(scope="module")
def master(tmp_path_factory):
    changes = {
        "common.sls": "list: [z]\napp: {port: 80, debug: true, password: s3cret-new}\nnew: {b: 1}",
        "web.sls": "threads: {{ grains.cpus * 2 }}\nlist: [b]",
        "hosts/db1.sls": None,
        "states/top.sls": "{{ saltenv }}: {'*': [base], 'web*': [nginx], 'I@new:b:1': ['back*']}",
        "states/nginx/files/a.conf": "new",
        "states/by_hand.sls": "# Changed",
        "states/_modules/extra.py": "",
    }
    return two_trees(tmp_path_factory.mktemp("diff"), changes)


def test_changes_are_grouped_by_the_minions_that_share_them(master):
    report = master.diff("base", "new")
    assert (report["result"], report["retcode"], report["affected"]) == ("different", 1, 3)
    assert show.render(report).splitlines() == [
        "From base to new: changes 3 of 3 minions",
        "",
        "3 minions: db1, web1, web2",
        "  + state backup",
        "  ~ app:debug     trees/new/common.sls:2",
        "  ~ app:password  trees/new/common.sls:2",
        "  ~ list          trees/new/common.sls:1",
        "  + new:b         trees/new/common.sls:3",
        "  - old:a         trees/base/common.sls:2",
        "",
        "2 minions: web1, web2",
        "  - state legacy",
        "  ~ threads  trees/new/web.sls:1",
        "  ~ file a  1 line added, 1 removed",
        "",
        "1 minion: db1",
        "  ~ app:port  trees/base/hosts/db1.sls:1",
        "",
        "State files",
        "  ~ trees/new/states/nginx/files/a.conf  web1, web2",
        "  ~ trees/new/states/by_hand.sls         in no known minion's highstate",
        "",
        "Modules, which every minion syncs",
        "  + _modules/extra.py",
        "",
        "Values are hidden: add --unmask.",
    ]
    assert "s3cret" not in json.dumps(report)


def test_unmasked_values_are_those_that_salt_serves(master):
    groups = master.diff("base", "new", unmask=True)["groups"]
    keys = {key["key"]: key for group in groups for key in group["pillar"]}
    assert (keys["app:password"]["old"], keys["app:password"]["new"]) == (
        "s3cret-old",
        "s3cret-new",
    )
    assert keys["threads"]["examples"] == [
        {"minion": m, "old": master.served(m)["threads"], "new": master.served(m, "new")["threads"]}
        for m in ("web1", "web2")
    ]


def test_a_target_narrows_minions_and_files(master):
    report = master.diff("base", "new", "G@roles:db")
    assert [group["minions"] for group in report["groups"]] == [["db1"]]
    assert report["state_files"] == []
    for target, cause in {"x*": "no minion", "I@a:b": "not pillar", "a and": "not a valid"}.items():
        with pytest.raises(SalternError, match=cause):
            master.diff("base", "new", target)


def test_another_order_of_keys_is_no_change(tmp_path):
    master = two_trees(tmp_path, {"web.sls": "# Tidied\nlist: [b]\nthreads: {{ grains.cpus }}"})
    report = master.diff("base", "new")
    assert (report["result"], report["retcode"], report["groups"]) == ("same", 0, [])


def test_broken_mended_and_failing_either_way(tmp_path):
    base = BASE | {"hosts/web2.sls": "a: [", "hosts/db1.sls": "a: ["}
    master = two_trees(
        tmp_path, {"hosts/web1.sls": "b: 1\na: [s3cret", "hosts/db1.sls": None}, base
    )
    report = master.diff("base", "new", unmask=True)
    assert (report["result"], report["retcode"]) == ("broken", 3)
    assert places(report["broken"]) == ["trees/new/hosts/web1.sls:2"]
    who = [report[kind][0]["minions"] for kind in ("broken", "not_compared", "mended")]
    assert who == [["web1"], ["web2"], ["db1"]]
    assert "s3cret" not in json.dumps(report)


def test_removing_a_state_that_the_top_file_names_is_broken(tmp_path):
    (problem,) = two_trees(tmp_path, {"states/legacy.sls": None}).diff("base", "new")["broken"]
    assert ("no SLS 'legacy'" in problem["message"], problem["minions"]) == (True, ["web1", "web2"])


def test_states_gained_and_lost_through_reclass(tmp_path):
    base = {f"nodes/{minion}.yml": "classes: [a]" for minion in ("web1", "web2", "db1")}
    base |= {"classes/a.yml": "applications: [one]", "states/one.sls": "", "states/two.sls": ""}
    source = {"reclass": {"inventory_base_uri": "ROOT/trees/__env__"}}
    changes = {"nodes/db1.yml": "classes: [a]\napplications: [~one, two]"}
    master = two_trees(tmp_path, changes, base, ext_pillar=[source], master_tops=source)
    (group,) = master.diff("base", "new")["groups"]
    assert [group[name] for name in ("minions", "states_gained", "states_lost")] == [
        ["db1"],
        ["two"],
        ["one"],
    ]


def test_a_change_of_every_key_on_every_minion_fits_on_a_screen(tmp_path):
    minions = {f"m{number:03}": {"cpus": 1} for number in range(120)}
    many = "big:\n{% for n in range(50) %}\n  k{{ n }}: 1\n{% endfor %}\n{{ minion_id }}: 1"
    master = two_trees(tmp_path, {"common.sls": many}, BASE | {"common.sls": ""}, minions=minions)
    report = master.diff("base", "new")
    text = show.render(report)
    assert len(report["groups"]) == 121
    assert len(text.splitlines()) < 30
    assert "All 120 minions\n  + big:* (50 keys)  trees/new/common.sls" in text
    assert "115 smaller groups" in text
    assert "m119" in show.render(report, full=True)


def test_names_stay_text_on_a_terminal_and_in_markdown(tmp_path):
    changes = {"web.sls": 'threads: 2\nlist: [b]\n"\\e[2J\\n```": 1'}
    report = two_trees(tmp_path, changes, minions={"web`1*": {"cpus": 2}}).diff("base", "new")
    assert "\x1b" not in show.render(report)
    markdown = show.render(report, markdown=True)
    assert "`` web`1* ``\n\n````diff\n+ \\x1b[2J\\n```" in markdown


def test_which_files_an_sls_uses(tmp_path):
    files = {
        "app/init.sls": """
            {% from tpldir ~ '/map.jinja' import app %}
            include:
              {% if app.tls %}
              - .tls
              {% endif %}
              - lib.*
            site:
              file.recurse:
                - source: salt://www/site
            """,
        "app/map.jinja": "{% import_yaml './defaults.yaml' as app %}",
        "app/defaults.yaml": "",
        "app/tls.sls": "c: {file.managed: [source: salt://app/files/{{ grains.id }}.pem]}",
        "app/files/web1.pem": b"\xff\x00",
        "app/files/by_variable.conf": "",
        "app/other.sls": "o: {file.managed: [source: salt://app/files/other.conf]}",
        "app/files/other.conf": "",
        "lib/one.sls": "include: [..app]",
        "www/site/index.html": "",
        "www/draft.html": "",
    }
    write_tree(tmp_path, files)
    (tmp_path / "www" / "loop").symlink_to(tmp_path)
    unused = {"app/other.sls", "app/files/other.conf", "www/draft.html"}
    assert StateFiles([str(tmp_path)]).used(["app"]) == files.keys() - unused


DATA = st.dictionaries(
    st.sampled_from("abc"),
    st.recursive(
        st.sampled_from([0, 1, True, 1.0, "1", None, [1], [True]]),
        lambda inner: st.dictionaries(st.sampled_from("abc"), inner),
        max_leaves=5,
    ),
)


@given(DATA, DATA)
def test_differences_are_found_exactly_when_the_json_differs(old, new):
    found = list(pillar_values.differences(old, new))
    assert bool(found) == (json.dumps(old, sort_keys=True) != json.dumps(new, sort_keys=True))
    assert all(
        (pillar_values.dig(old, key), pillar_values.dig(new, key)) == (a, b) for key, a, b in found
    )
