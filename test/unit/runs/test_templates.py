"""What is kept of Jinja and YAML never changes what a template gives."""

import jinja2
import pytest
import salt.utils.yaml

SLS = """
    {%- from 'map.jinja' import value %}
    BEFORE
    NAME:
      test.succeed_without_changes:
        - comment: {{ (value ~ ' ' ~ tpldir ~ ' ' ~ pillar.get('list')) | json }}
    AFTER
"""
DATA = {"defaults.yaml": "ports: [80]", "lib/shared.jinja": "{% set items = [] %}"}


def deploy(store, map_jinja, after=""):
    one = SLS.replace("BEFORE", "").replace("AFTER", after)
    files = {f"{name}.sls": one.replace("NAME", name) for name in "abc"}
    store.deploy(DATA | files | {"map.jinja": map_jinja})


@pytest.fixture
def runs_of_map(monkeypatch):
    ran, make_module = [], jinja2.Template.make_module

    def counted(template, *args, **kwargs):
        ran.extend([1] * (template.name == "map.jinja"))
        return make_module(template, *args, **kwargs)

    monkeypatch.setattr(jinja2.Template, "make_module", counted)
    return ran


LOAD = "{% import_yaml 'defaults.yaml' as defaults %}"
FILTER_BY = "{% set value = salt['grains.filter_by']({'Debian': defaults}, merge=pillar.own) %}"


@pytest.mark.parametrize(
    "map_jinja, after, times",
    [
        (LOAD + FILTER_BY, "", 1),
        (LOAD + FILTER_BY, "{% do value.ports.append(443) %}", 1),
        ("{% set value = {'same': pillar.list} %}", "{% do value.same.append(1) %}", 3),
        ("{% set value = pillar.own.n %}", "{% do pillar.own.update(n=pillar.own.n + 1) %}", 3),
        ("{% do pillar.list.append(1) %}{% set value = 1 %}", "", 3),
        ("{% set value = sls %}", "", 3),
        ("{% set value = salt['test.echo']('asked') %}", "", 3),
        ("{% set value = (grains.os | is_bin_file) and 1 %}", "", 3),
        ("{% macro m() %}1{% endmacro %}{% set value = m() %}", "", 3),
        (
            "{% import 'lib/shared.jinja' as s %}{% do s.items.append(1) %}{% set value = 1 %}",
            "{% import 'lib/shared.jinja' as s %}x{{ sls }}{{ s.items | length }}: test.nop",
            3,
        ),
    ],
)
def test_an_import_runs_once_only_where_nothing_can_tell(
    store, runs_of_map, map_jinja, after, times
):
    deploy(store, map_jinja, after)
    ours = store.apply("a,b,c", pillar={"own": {"n": 1}, "list": []})
    assert len(runs_of_map) == times
    off = {"saltern.accelerate": False}
    assert ours == store.apply("a,b,c", pillar={"own": {"n": 1}, "list": []}, **off)
    assert len(runs_of_map) == times + 3


@pytest.mark.parametrize(
    "map_jinja, after",
    [
        ("{% set value = salt['grains.get']('x') %}", "{% do grains.update(x=sls) %}"),
        ("{% set value = salt['pillar.get']('x') %}", "{% do pillar.update(x=sls) %}"),
        ("{% set value = grains.roles %}", "{% do value.append(sls) %}"),
    ],
)
def test_a_change_to_grains_or_pillar_goes_as_far_as_on_this_salt(store, map_jinja, after):
    """Whether templates share them depends on the release."""
    deploy(store, map_jinja, after)
    ours, salts = (
        store.apply("a,b,c", grains={"roles": []}, pillar={"own": {}}, **{"saltern.accelerate": on})
        for on in (True, False)
    )
    assert ours == salts


@pytest.mark.parametrize("value, times", [("plain", 1), ("sdb://variables/HOME", 3)])
def test_an_import_that_may_read_sdb_runs_each_time(store, runs_of_map, value, times):
    deploy(store, "{% set value = salt['config.get']('own') %}")
    store.apply("a,b,c", pillar={"own": value}, variables={"driver": "env"})
    assert len(runs_of_map) == times


def test_a_filter_that_jinja_works_out_as_it_compiles_is_worked_out_each_time(store):
    store.deploy(
        {"a.sls": "a: {test.succeed_without_changes: [comment: x{{ 16 | random_str | md5 }}]}"}
    )
    assert store.apply("a") != store.apply("a")


def test_a_text_is_compiled_and_parsed_once(store, monkeypatch):
    unique = f"# {store.root}\n"
    sls = "{% import_yaml 'data.yaml' as data %}{% do data.list.append(1) %}" + unique
    sls += "a: {test.succeed_without_changes: [comment: '{{ data.list }}']}"
    store.deploy({"a.sls": sls, "data.yaml": unique + "list: [0]"})
    assert store.apply("a") == {"a": "[0, 1]"}
    monkeypatch.delattr(jinja2.Environment, "_generate")
    monkeypatch.delattr(salt.utils.yaml, "safe_load")
    assert store.apply("a") == {"a": "[0, 1]"}


def test_jinja_options_are_part_of_what_is_kept(store):
    sls = "a:\n  test.succeed_without_changes:\n    - comment: |-\n"
    sls += "        x{% if 1 %}\n        y{% endif %}"
    store.deploy({"a.sls": sls})
    assert store.apply("a") == {"a": "x\ny"}
    assert store.apply("a", jinja_sls_env={"trim_blocks": True}) == {"a": "x        y"}
