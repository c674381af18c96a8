"""Each surprise is real: the typed text does not come back from Salt's loader."""

import pytest
import salt.utils.yaml

from saltern.pillar.yaml.surprises import surprises

pytestmark = pytest.mark.one_salt


@pytest.mark.parametrize(
    ("typed", "read", "kind"),
    [
        ("0644", 644, "octal"),
        ("1.10", 1.1, "version"),
        ("22:22", 1342, "base 60"),
        ("+3725551234", 3725551234, "number"),
        ("2024_01", 202401, "number"),
        ("0x1f", 31, "number"),
        ("NO", False, "boolean"),
        ("off", False, "boolean"),
        ("[se, no]", ["se", False], "boolean"),
        ("{on: push}", {True: "push"}, "key"),
        ("{port:80}", {"port:80": None}, "no space"),
        ("hun #ter2", "hun", "comment"),
        ("#hunter2", None, "comment"),
        ("&hunter2", None, "anchor"),
        ('"C:\\new"', "C:\new", "escape"),
        ("a\n  - b", "a - b", "joined lines"),
        ("None", "None", "none"),
        ("\u201ca\u201d", "\u201ca\u201d", "curly quotes"),
        ("a\xa0", "a\xa0", "unseen character"),
    ],
)
def test_a_surprise_has_its_line_and_quotes_nothing(typed, read, kind):
    text = f"# é\nfirst: é\nkey: {typed}\nlast: 1\n"
    assert salt.utils.yaml.safe_load(text)["key"] == read
    ((line, found, message),) = surprises(text)
    assert (line, found) == (3, kind)
    assert "ter2" not in message


def test_what_is_read_as_it_was_typed_is_no_surprise():
    text = """
        numbers: [0, 10, -3, 1.0, 0.5, 1_000_000, 1.2.10, 089, '0644', "1.10", !!str 007]
        flags: {a: true, b: False, c: yes, d: no, e: [yes, no], f: ~}
        address: {url: http://example.org:80/#top, 'on': 'off'}  # A comment.
        base: &base {a: 1}
        more: {<<: *base, a: 2}
        escapes: ["one\\ntwo", "C:\\\\new", 'C:\\new']
        block: |
          - 0644 #x
    """
    assert surprises(text) == surprises(text, reclass=True) == []


def test_reclass_reads_plain_yaml():
    found = surprises("a: 0644\nb: 1\nb: 2\n", reclass=True)
    assert [(line, kind) for line, kind, _ in found] == [(1, "octal"), (3, "repeated key")]
    assert "420" in found[0].message


def test_invalid_yaml_is_left_to_the_compile():
    assert surprises("a: [0644") == []
