"""The origin trace of tower and stack."""

import os

import pytest

from saltern.pillar.tracing import trace
from saltern.pillar.tracing.trace import ABSENT


def outline(loads):
    return [
        (os.path.basename(load.file), load.why, load.detail, load.line, *outline(load.children))
        for load in loads
    ]


def test_the_files_and_why_through_salt(site):
    site.write(
        {
            "tower.sls": "base:\n  - gone\n  - web*:\n      - a\n  - !optional h/{{ minion_id }}\n",
            "a.sls": "{% import 'lib' as lib %}\ninclude:\n  - b\nx: !include c",
            "b.sls": "b: 1",
            "c": "1",
            "lib": "",
            "stack.cfg": "# Files\nb.*\nnone",
        }
    )
    with trace.tracing() as record:
        assert site.compile(site.tower, site.stack) == {"b": 1, "x": 1}
    below = ("lib", "import", "lib", None), ("c", "tag", "c", 4), ("b.sls", "include", "b", 3)
    assert outline(record.loads) == [
        ("tower.sls", "top", "", None, ("a.sls", "matcher", "web*", 4, *below)),
        ("stack.cfg", "config", "", None, ("b.sls", "entry", "b.*", 2)),
    ]
    assert [(miss.name, miss.line, miss.optional, miss.dynamic) for miss in record.misses] == [
        ("gone", 2, False, False),
        ("h/web1.example.org", 5, True, True),
        ("none", 3, False, False),
    ]


def test_each_layer_that_touched_a_key(either):
    tree = {
        "a.sls": "u:\n  k: 1\n  l: [x]\n  old: 0",
        "b.sls": "{% for n in [1, 2] %}\np{{ n }}: 1\n{% endfor %}\nu:\n  k: {{ 2 }}\n  l: [y]",
        "c.sls": "u:\n  __: merge-first\n  k: 3",
        "d.sls": "u:\n  __: remove\n  old:",
        "e.sls": "u:\n  l:\n    - __: remove\n    - x",
        "f.sls": "u:\n  __: overwrite\n  k: ${p1}",
    }
    with trace.tracing() as record:
        either(tree, options={"saltern.references": True})

    def history(*key):
        return [
            (touch.file[-5], touch.line, touch.strategy, touch.action, touch.previous, touch.value)
            for touch in record.touches
            if touch.key == key
        ]

    assert history("u", "k") == [
        ("a", 2, "merge-last", "set", ABSENT, 1),
        ("b", 5, "merge-last", "replace", 1, 2),
        ("c", 3, "merge-first", "keep", 2, 2),
        ("f", 3, "overwrite", "replace", 2, "${p1}"),
    ]
    assert history("u", "l")[1:] == [
        ("b", 6, "merge-last", "extend", ["x"], ["x", "y"]),
        ("e", 2, "remove", "reduce", ["x", "y"], ["y"]),
        ("f", 1, "overwrite", "remove", ["y"], ABSENT),
    ]
    assert history("u", "old")[1:] == [("d", 3, "remove", "remove", 0, ABSENT)]
    assert [(step.key, step.target) for step in record.followed] == [(("u", "k"), ("p1",))]


@pytest.mark.parametrize(
    ("dialect", "layer", "kind"),
    [
        ("tower", "l: [{__: merge-first}, x, y]", "reversed"),
        ("tower", "l: [{__: remove}, a]", "remove-first"),
        ("tower", "l: [{__: remove, k: 1}]", "marker-with-data"),
        ("tower", "new: {__: remove, k: 1}", "remove-stores"),
        ("tower", "include: a", "loaded-twice"),
        ("tower", "l: [{__: overwrite}, x]", None),
        ("stack", "{__: remove, m: {k: 1}}", "remove-whole"),
        ("stack", "{__: overwrite}", "overwrite-all"),
        ("stack", "{__: merge-first, m: {__: overwrite}}", "marker-ignored"),
        ("stack", "l: [x, {__: remove}]", "marker-kept"),
        ("stack", "v: {{ stack.typo }}", "undefined"),
        ("stack", "v: {{ stack.typo | default(1) }}{{ 2 if false }}", None),
        ("stack", "text", "not-a-mapping"),
        ("stack", "l: [{__: merge-first}, x, y]", None),
    ],
)
def test_quirks(request, dialect, layer, kind):
    top = {"tower.sls": "base: [a, b]"} if dialect == "tower" else {}
    with trace.tracing(keys=False) as record:
        request.getfixturevalue(dialect)({"a.sls": "l: [a, a]\nm: {k: 1}", "b.sls": layer, **top})
    assert [(quirk.kind, quirk.file[-5]) for quirk in record.quirks] == [(kind, "b")] * bool(kind)
    assert not record.touches
