"""Exports and inventory queries."""

import pytest

from saltern.pillar import PillarError


@pytest.fixture
def ask(site):
    site.write(
        {
            "nodes/web2.yml": "{classes: [host], parameters: {ip: 2, role: web}}",
            "nodes/web1.yml": "{classes: [host], parameters: {ip: 1, role: web}}",
            "nodes/db.yml": "{classes: [host], parameters: {ip: 3, role: db}}",
            "nodes/lab.yml": "{classes: [host], parameters: {ip: 4, role: web}, environment: lab}",
        },
        host="exports: {net: {ip: '${ip}'}, role: '${role}'}",
    )

    def run(query, **options):
        site.write(
            n=f"parameters: {{wanted: db, q: '$[ {query} ]'}}\nexports: {{own: '${{wanted}}'}}"
        )
        return site.parameters(**options)["q"]

    return run


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("exports:net:ip", {"db": 3, "web1": 1, "web2": 2}),
        ("exports:own", {"n": "db"}),
        ("exports:net if exports:role == self:wanted", {"db": {"ip": 3}}),
        ("if exports:role != db", ["web1", "web2"]),
        ("+allenvs IF exports:role == web", ["lab", "web1", "web2"]),
        ("if exports:role == db or exports:role == web and exports:net:ip != 3", ["web1", "web2"]),
        ("exports:nothing", {}),
    ],
)
def test_answers(ask, query, expected):
    assert ask(query) == expected


@pytest.mark.parametrize(
    "query",
    [
        "",
        "if",
        "exports",
        "if exports:a==1",
        "if a == b",
        "if exports:a < 1",
        "exports:a or b == c",
    ],
)
def test_malformed(ask, query):
    with pytest.raises(PillarError, match="malformed inventory query"):
        ask(query)


def test_an_export_that_fails_matters_only_to_its_readers(site, ask):
    site.write({"nodes/new.yml": "{classes: [host], parameters: {role: db}}"})
    assert ask("if exports:role == db") == ["db", "new"]
    with pytest.raises(PillarError, match=r"n\.yml:1: q queries .*host\.yml.*node new.*IgnoreErr"):
        ask("exports:net:ip")
    assert list(ask("+IgnoreErrors exports:net:ip")) == ["db", "web1", "web2"]
    assert "new" not in ask("exports:net:ip", inventory_ignore_failed_render=True)


@pytest.mark.parametrize("text", ["a: [", "classes: [gone]"])
def test_a_node_that_fails(site, ask, text):
    site.write({"nodes/new.yml": text})
    with pytest.raises(PillarError, match=r"new\.yml.*inventory_ignore_failed_node"):
        ask("exports:own")
    assert ask("exports:own", inventory_ignore_failed_node=True) == {"n": "db"}


def test_an_export_cannot_feed_on_a_query(site):
    site.write(n="{parameters: {q: '$[ exports:e ]'}, exports: {e: '${q}'}}")
    with pytest.raises(PillarError, match="an export cannot depend on"):
        site.pillar()


def test_an_overridden_environment_does_not_move_the_query(ask):
    options = {"opts": {"pillarenv": "lab"}, "allow_adapter_env_override": True}
    assert ask("if exports:role == web", **options) == ["web1", "web2"]
