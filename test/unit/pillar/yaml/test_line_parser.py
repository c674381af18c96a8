"""The line reader either agrees with Salt's loader or leaves the text to it."""

import random

import pytest
import salt.utils.yaml
import yaml

from saltern.pillar import PillarError
from saltern.pillar.yaml import documents, line_parser

KEYS = [*"abcdefgh", "80", "on", "a b", "'q'", '"d: q"', "a:b", "é", "~", "1.5", "-x", "a#b", "_"]
VALUES = [
    *["x", "two words", "0644", "0x1f", "1_000", "1:30", "-3", "+4", "1e3", "1.5", ".inf", "0"],
    *["yes", "No", "null", "~", "2024-01-02", "http://a:1/#b", "a # note", "a#b", "${a:b}", "é"],
    *["'it''s'", '"a\\tb"', "''", "'# x'  # y", "[]", "{}", "[a, {b: 010}] # c", "a, b", "a]"],
    *["", "", "", "", "", "# note", "|", ">", "|-", "|+", ">- # c", "a  b ", "-x", "a :b"],
]
ODD = [
    *["a: b", "a:", "- a", "-", "?", "? a", ": a", "&x 1", "*x", "!!str 1", "[a,", "b]", "'open"],
    *["<<", "=", "%x", "@x", "`x", "a\tb", "\t", "|2", "|#", "'a'b", "'a'#", "[a]#", "[a]: b"],
    *["---", "...", "--- a", "a\x85b", "a\u2028b", "a\rb", "\ufeffa", "a::", "a :", "0b", "0_"],
]


def random_line(chance, indent):
    key = chance.choice(ODD if chance.random() < 0.02 else KEYS)
    value = chance.choice(ODD if chance.random() < 0.04 else VALUES)
    shapes = [f"{key}: {value}"] * 6 + [f"{key}:"] * 3 + [f"- {value}", f"- {key}: {value}"] * 2
    return " " * indent + chance.choice([*shapes, f"-   {key}:", "-", value, "", "# note"])


def random_text(chance):
    lines, indent = [], chance.choice([0, 0, 0, 1])
    for _ in range(chance.randrange(1, 7)):
        lines.append(random_line(chance, indent))
        deeper = lines[-1].rstrip().endswith((":", "|", ">", "-", "+"))
        indent = max(
            0, indent + chance.choice([2, 2, 2, 0, 4] if deeper else [0, 0, 0, 0, -2, 2, 1])
        )
    return chance.choice(["", "", "---\n"]) + "\n".join(lines) + chance.choice(["", "\n", "\n\n"])


def outcome(load, text):
    try:
        return repr(load(text))
    except (PillarError, yaml.YAMLError, ValueError, TypeError, IndexError):
        return "invalid"


def test_generated_texts_read_as_salt_reads_them(rounds=8000):
    chance, simple = random.Random(1), 0
    for _ in range(rounds):
        text = random_text(chance)
        expected = outcome(salt.utils.yaml.safe_load, text)
        assert outcome(lambda text: documents.parse(text, None), text) == expected, text
        try:
            simple += line_parser.parse(text) is not None
        except line_parser.NotSimpleError:
            continue
    assert simple > rounds / 10


@pytest.mark.parametrize("indent", [2, 4])
def test_ordinary_files_do_not_need_the_full_parser(indent):
    data = {"a": [{"b": [1, {"c": None}], "d": "x: y"}, "${z}"], "e": {"f": True, 80: [], "g": 1.5}}
    text = yaml.safe_dump(data, indent=indent, sort_keys=False) + "h: |\n  one\n\n  two\ni: [j]\n"
    assert line_parser.parse(text) == {**data, "h": "one\n\ntwo\n", "i": ["j"]}


def test_results_share_nothing():
    text = "a: [1]\nb:\n  - [2]\n"
    for _ in range(3):
        data = documents.parse(text, None, rendered=True)
        assert data == {"a": [1], "b": [[2]]}
        data["a"].append(0)
        data["b"][0].append(0)


def test_rendered_texts_read_as_salt_reads_them(rounds=1500):
    chance = random.Random(2)
    for _ in range(rounds):
        long = f"long: {'x' * 2000}\n"
        parts = [random_text(chance) + "\n", long, f"z:\n  {random_line(chance, 0)}\n"]
        text = chance.choice(["", "# note\n", "---\n"]) + "".join(chance.sample(parts, 3))
        text = text[: chance.choice([None, -1])]
        expected = outcome(salt.utils.yaml.safe_load, text)
        assert outcome(lambda t: documents.parse(t, None, rendered=True), text) == expected, text
