"""An easy mistake is read as it was meant, or is an error with its file and line."""

import pytest

from saltern.pillar import PillarError

FILES = {"common/users.sls": "a: 1", "core.yml": "a: 1"}


@pytest.mark.parametrize(
    ("top", "line", "cause"),
    [
        ("# Ours\nBase: [common/users]", 2, "no environment 'base'. Is 'Base' a slip"),
        ("bsae: [common/users]", 1, "Is 'bsae' a slip"),
        ("base:\n  '*':\n    - common/users", 1, "base holds a mapping. A tower top file has"),
        ("base: common/users", 1, "base holds text"),
        ("- common/users", 1, "the top file holds a list"),
        ("base:\n'*': [common/users]", 2, "is no environment"),
        ("base: []\n1.10: [common/users]", None, "put it in quotes"),
        ("base:\n  - os:Debian:\n    - match: grain", 2, "tower has no `match:`"),
        ("base:\n  - web* and: [common/users]", 2, "is invalid"),
        ("base:\n  - web1 web2: [common/users]", 2, "is invalid"),
        ("base:\n  - 42: [common/users]", 2, "put it in quotes"),
        ("base:\n  - common.users", 2, "Did you mean 'common/users.sls'"),
        ("base:\n  - Common\\\\Users", 2, "Did you mean"),
        ("base:\n  - web*:\n    - site:\xa0tallinn", 3, "read as a file name"),
        ("base:\n  - G@os:Debian\n  - common/users", 2, "read as a file name"),
        ("base:\n  - core", 2, "Did you mean 'core.yml'"),
    ],
)
def test_in_a_top_file(tower, top, line, cause):
    with pytest.raises(PillarError, match=rf"tower\.sls:{line or '?[0-9]*'}: .*{cause}"):
        tower({"tower.sls": top.replace("\\\\", "\\"), **FILES})


@pytest.mark.parametrize("top", ["", "base:", "prod: [core.yml]", "base: [!optional core, absent]"])
def test_a_top_file_may_give_nothing(tower, top):
    assert tower({"tower.sls": top, **FILES}) == {}


@pytest.mark.parametrize("entry", ["core", "core.yaml", "core.yml  # Ours", "'core.yml'"])
def test_in_a_stack_config(stack, entry):
    with pytest.raises(PillarError, match=r"stack\.cfg:2: .*Did you mean 'core.yml'"):
        stack({"stack.cfg": f"absent.yml\n{entry}", **FILES})


@pytest.mark.parametrize("key", ["port:8080", "port = 8080", "port:\xa08080"])
def test_keys_that_yaml_reads_as_one_text(either, key):
    with pytest.raises(PillarError, match=r"a\.sls:2: the whole file is read as one text"):
        either({"a.sls": f"# Ours\n{key}\n{key}"})


@pytest.mark.parametrize(
    "config", [{"tower": {"top": "/a"}}, {"tower": []}, {"stack": []}, {"gitstack": []}]
)
def test_in_the_masters_config(site, config):
    assert f"the ext_pillar {next(iter(config))} takes" in site.compile(config)["_errors"][0]


def test_salts_filters_work_in_both_dialects(either):
    text = """
        a: {{ [1, 2] | difference([2]) }}
        b: {{ 'a-b' | regex_replace('-', '') }}{% for n in [1] %}{% break %}{% endfor %}
        c: {{ [] is list }}
    """
    assert either({"a.sls": text}) == {"a": [1], "b": "ab", "c": True}


def test_jinjas_own_filters_keep_their_meaning_in_stack(stack):
    assert stack({"a.sls": "a: {{ ['a', 'A'] | unique | list }}"}) == {"a": ["a"]}


def test_a_function_that_the_master_lacks(either):
    text = "{% set functions = salt if salt is defined else __salt__ %}{{ functions['new.one']() }}"
    with pytest.raises(PillarError, match=r"a\.sls:1: .*'new\.one'.*runs base's modules"):
        either({"a.sls": text})
