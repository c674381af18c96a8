"""The resolver as tower and stack use it: watch what files give, merge, resolve."""

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from saltern.pillar import PillarError
from saltern.pillar.references import References
from saltern.pillar.tracing import trace


@pytest.fixture
def resolve(tmp_path):
    def run(text, earlier=None, rendered=None):
        file = tmp_path / "data.sls"
        file.write_text(text)
        data, references = yaml.safe_load(rendered or text), References(earlier)
        references.watch(data, str(file))
        references.resolve(data, earlier, trace.current())
        return data

    return run


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a: test\nv: ${a}", "test"),
        ("v: ${a}\na: ${b}\nb: [1, {c: null}]", [1, {"c": None}]),
        ("ip: 192.0.2.1\nv: [{to: '${ip}'}]", [{"to": "192.0.2.1"}]),
        ("a: {b: [x, y]}\nv: ${a:b:1}", "y"),
        ("a: {80: http}\nv: ${a:80}", "http"),
        ("a: {x: 1}\nk: x\nv: ${a:${k}}", 1),
        ("a: {x: 1}\nb: ${a}\nv: ${b:x}", 1),
        ("v: {x: 1, y: '${v:x}'}", {"x": 1, "y": 1}),
        ("v: ${b}\nb: {x: 1, y: '${v:x}'}", {"x": 1, "y": 1}),
        ("a: true\nb: null\nc: {d: ['${a}']}\nv: ${a} ${b} ${c}", "True None {'d': [True]}"),
        ("a: !!binary aGk=\nv: <${a}>", "<hi>"),
        (r"v: \${a} $a \n $[b] }", r"${a} $a \n $[b] }"),
        ("a: 1\nv: \\\\${a}", "\\1"),
        ("'k:x': 1\n'k}': 2\nv: ${k\\:x}${k\\}}", "12"),
        ("a: \\${b}\nv: ${a}", "${b}"),
        ("v: {'${a}': 1}", {"${a}": 1}),
    ],
)
def test_expansion(resolve, text, expected):
    assert resolve(text)["v"] == expected


def test_a_referenced_container_is_a_copy(resolve):
    data = resolve("a: {l: [1]}\nb: ${a}")
    data["b"]["l"].append(2)
    assert data["a"] == {"l": [1]}


def test_earlier_pillars_are_searched_under_the_data(resolve):
    earlier = {"m": {"old": "${x}", "both": 1}}
    data = resolve("m: {both: 2}\nv: ${m}", earlier)
    assert data == {"m": {"both": 2}, "v": {"old": "${x}", "both": 2}}


def test_foreign_text_that_a_template_pasted_stays_text(resolve):
    earlier = {"password": "pa${ss", "shell": "${host}"}
    source = "host: db\nurl: {{ pillar.password }}@${host}"
    data = resolve(source, earlier, rendered="host: db\nurl: pa${ss@${host}")
    assert data["url"] == "pa${ss@db"


def test_only_watched_strings_that_survive_merging_are_expanded():
    references, script = References(), "echo ${HOME}"
    references.literal(script)
    data = {"script": script, "gone": "${unclosed", "v": "${script}"}
    references.watch(data, None)
    data |= {"gone": 1, "unwatched": "${gone}"}
    references.resolve(data)
    assert data == {"script": script, "gone": 1, "v": script, "unwatched": "${gone}"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("host: a\nurl: x${hots}", r":2: url refers to \$\{hots\}.*mean 'host'\? Write \\\$\{"),
        ("a: {port: 1}\nl:\n- ${a:prot}", r":3: l:0 refers to .*mean 'a:port'"),
        ("l: [1]\nv: ${l:1}", "v refers to"),
        ("a: hunter2\nv: ${a:0}", "v refers to"),
        ("a: hunter2\nv: ${b:${a}}", r"refers to \$\{b:\$\{a\}\}"),
        ("a: ${b}\nb: ${a}", ":1: a is in a reference cycle: a -> b -> a"),
        ("a: {b: '${a}'}", "a:b is in a reference cycle"),
        ("a: {b: 'x${a}'}", "a:b is in a reference cycle"),
        ("v: hunter2${hunter2", r":1: v has a \$\{ that is never closed"),
        ("v: ${}", "v has an empty reference"),
        ("a: !!binary /w==\nv: x${a}", "v puts binary data into text"),
    ],
)
def test_errors_name_file_and_key_and_no_value(resolve, text, message):
    with pytest.raises(PillarError, match=message) as caught:
        resolve(text)
    assert caught.value.file.endswith("data.sls")
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("shape", "order", "message"),
    [
        ("'@@'", 1, "MiB"),
        ("['@', '@']", 1, "1,000,000 values"),
        ("['@']", 1, "nested deeper"),
        ("'@'", -1, "chain of more than"),
        ("'x@'", -1, "chain of more than"),
        ("['@']", -1, "too many nested"),
    ],
)
def test_limits(resolve, shape, order, message):
    lines = [f"k{n}: " + shape.replace("@", f"${{k{n - 1}}}") for n in range(1, 500)]
    with pytest.raises(PillarError, match=message):
        resolve("\n".join(["k0: abcdefgh", *lines][::order]))


def test_a_dialect_can_supply_the_line():
    data, references = {"a": {"b": "${gone}"}}, References()
    references.watch(data, "template.sls", {("a", "b"): 7}.get)
    with pytest.raises(PillarError, match=r"template\.sls:7: a:b refers"):
        references.resolve(data)


def test_the_trace_holds_each_reference_followed(resolve):
    with trace.tracing() as record:
        resolve("a: {b: [1]}\nv: ${a:b:0}")
    assert [(f.key, f.target, f.line) for f in record.followed] == [(("v",), ("a", "b", 0), 2)]


@given(st.text("ab${}:[] \n"))
def test_any_text_can_be_escaped(text):
    data, references = {"v": text.replace("${", "\\${")}, References()
    references.watch(data, None)
    references.resolve(data)
    assert data == {"v": text}
