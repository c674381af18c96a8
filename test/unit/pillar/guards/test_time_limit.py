"""A compile that would take minutes ends with an error that says where it was."""

import pytest

LOOP = "a: 1\n{% for i in range(99999) %}{% for j in range(99999) %}{% endfor %}{% endfor %}"
SLEEP = "#!py\nimport time\ndef run():\n    time.sleep(600)"
LIMIT = {"saltern.pillar_deadline": 0.5}
CAUSE = "the pillar took longer than 0.5 seconds, the limit in saltern.pillar_deadline"


@pytest.fixture
def site(site):
    # The first compile of a process imports much, which is not what these tests are to stop.
    site.write({"tower.sls": "base: [a]", "stack.cfg": "a", "a": "{{ {} }}"}).roots("{{ {} }}")
    site.compile(site.tower, site.stack)
    return site


@pytest.mark.parametrize(
    ("dialect", "role", "text", "line"),
    [("tower", "master", LOOP, 2), ("tower", "minion", SLEEP, 4), ("stack", "minion", LOOP, 2)],
)
def test_in_a_dialect(site, dialect, role, text, line):
    pillar = site.write({"a": text}).compile(getattr(site, dialect), __role=role, **LIMIT)
    assert list(pillar) == ["_errors"]
    assert pillar["_errors"][0].endswith(f"{site.root}/a:{line}: {CAUSE}")


@pytest.mark.parametrize(
    ("file", "text", "line"), [("all.sls", LOOP, 2), ("all.sls", SLEEP, 4), ("top.sls", LOOP, 2)]
)
def test_in_ordinary_pillar(site, file, text, line):
    pillar = site.write({f"roots/{file}": text}).compile(**LIMIT)
    assert pillar == {"_errors": [f"{site.root}/roots/{file}:{line}: {CAUSE}"]}


@pytest.mark.parametrize("value", ["1m", 0, True])
def test_a_wrong_setting_is_named(site, value):
    assert "must be a number" in site.compile(**{"saltern.pillar_deadline": value})["_errors"][0]
