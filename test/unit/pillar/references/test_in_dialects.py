"""References as tower and stack use them."""

import pytest

from saltern.pillar import PillarError

ON = {"saltern.references": True}


def test_they_are_off_by_default(either):
    assert either({"a.sls": "a: 1\nb: ${a}"}) == {"a": 1, "b": "${a}"}


def test_they_resolve_after_all_merging(either):
    tree = {
        "a.sls": 'ip: 0\nl: [{to: "${ip}"}]\ngone: ${nothing}\ne: ${earlier:0}\nwho: ${id_{{ 1 }}}',
        "b.sls": "ip: 192.0.2.1\ngone: 1\nid_1: {{ minion_id }}",
    }
    for minion in ("one", "two", "one"):
        result = either(tree, options=ON, incoming={"earlier": [7]}, minion=minion)
        assert (result["l"], result["e"], result["who"]) == ([{"to": "192.0.2.1"}], 7, minion)


def test_a_cycle(either):
    with pytest.raises(PillarError, match=r"\.sls:1: .*a -> b -> a"):
        either({"a.sls": "a: ${b}", "b.sls": "b: ${a}"}, options=ON)


def test_the_line_of_a_missing_key_in_a_template(either):
    text = "{% for n in range(5) %}\nk{{ n }}: 1\n{% endfor %}\nx: {{ 1 }}${nothing}\n"
    with pytest.raises(PillarError, match=r"a\.sls:4: x refers"):
        either({"a.sls": text}, options=ON)


def test_earlier_pillars_and_the_minion_id_stay_text(either):
    tree = {"a.sls": "x: 1\ncopy: {{ pillar.shell }} ${x}\nid: {{ minion_id }}"}
    result = either(tree, options=ON, incoming={"shell": "echo ${HOME}"}, minion="${y}")
    assert result == {"shell": "echo ${HOME}", "x": 1, "copy": "echo ${HOME} 1", "id": "${y}"}


def test_an_escape_survives_the_next_pillar(site):
    site.write({"stack.cfg": "a", "a": "s: \\${x}", "tower.sls": "base: [b]", "b": "t: ${s}"})
    assert site.compile(site.stack, site.tower, **ON) == {"s": "${x}", "t": "${x}"}


def test_text_files_stay_text(tower):
    tree = {
        "tower.sls": "base: [a, keyed]",
        "a.sls": """
            read: !read plain
            text: !include script
            rendered: {{ render('plain') | json }}
            data: !include data
        """,
        "plain": "${HOME}",
        "script": "#!text\n${PATH}",
        "keyed": "#!text key=keyed\n${USER}",
        "data": "${text}",
    }
    assert tower(tree, options=ON) == {
        "read": b"${HOME}",
        "text": "${PATH}",
        "rendered": "${HOME}",
        "data": "${PATH}",
        "keyed": "${USER}",
    }


def test_inline_data_python_and_format(tower):
    tree = {
        "tower.sls": "base:\n  - '*': [{x: 1, k: x, inline: '${x}'}, a, {x: 2}]",
        "a.sls": """
            #!py
            def run():
                tower.update({"updated": "${x}"})
                return tower.format({"formatted": "{x} ${x} ${${k}}"})
        """,
    }
    expected = {"x": 2, "k": "x", "inline": 2, "updated": 2, "formatted": "1 2 2"}
    assert tower(tree, options=ON) == expected


def test_the_same_line_as_a_value_in_two_pillars(site):
    site.write({"stack.cfg": "a", "a": "x: 1\ny: ${x}", "tower.sls": "base: [b]"})
    site.write({"b": "x: 2\ny: ${x}"})
    assert site.compile(site.stack, site.tower, **ON) == {"x": 2, "y": 2}
