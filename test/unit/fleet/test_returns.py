import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from saltern.fleet import returns
from saltern.fleet.returns import State
from saltern.platforms import refused_state
from support.highstates import job, state

pytestmark = pytest.mark.one_salt
CHANGES = {"changes": {"diff": "+s3cret"}}


def run(*arguments, **more):
    found = returns.highstate(job(*arguments, **more))
    return found and found.run


@pytest.mark.parametrize(
    ("result", "arguments", "outcome"),
    [
        (state("a"), [], "compliant"),
        ({}, [], "compliant"),
        (state("a"), ["test=True"], "compliant"),
        (state("a", **CHANGES), [], "changed"),
        (state("a", **CHANGES), ["test=False", "queue=True"], "changed"),
        (state("a", **CHANGES), [{"__kwarg__": True, "test": True}], "drifted"),
        (state("a", result=None) | state("b", **CHANGES), [], "drifted"),
        (state("a", result=None) | state("b", result=False), [], "failed"),
        (state("a", result="True"), [], "failed"),
        ({"saltern_|-a_|-a_|-refused": refused_state("a", "no")}, ["test=True"], "failed"),
        (state("a", status="failure_invalid_platform"), [], "failed"),
        (["Rendering SLS 'base:ntp' failed: s3cret"], [], "failed"),
        ("The minion function caused an exception: s3cret", [], "failed"),
        (state("a"), ["ntp"], None),
        (state("a"), [{"mods": "ntp"}], None),
        (state("a"), ["exclude=ntp"], None),
        (state("a"), ["test=True", "pillar={a: b}"], None),
        (['The function "state.apply" is running as PID 7'], [], None),
        ({"name": "Salt highstate run is disabled.", "result": "False"}, [], None),
    ],
)
def test_the_outcome_of_a_return(result, arguments, outcome):
    found = run(result, *arguments)
    assert (found and found.outcome) == outcome
    assert "s3cret" not in repr(found)


def test_each_way_to_ask_for_a_highstate():
    changed = state("a", **CHANGES)
    assert run(changed, True, function="state.highstate").outcome == "drifted"
    assert run(changed, function="state.test").outcome == "drifted"
    assert run(changed, function="state.sls") is None
    both = ["test.ping", "state.apply"]
    assert run([True, changed], [], [], function=both).outcome == "changed"
    assert run({"state.apply": changed}, [], [], function=both).outcome == "changed"


def test_a_failure_keeps_its_place_and_kind_but_none_of_its_words():
    secret = {"name": "s3cret", "comment": "s3cret", **CHANGES}
    victim = state("b", result=False, comment="One or more requisite failed: ntp.a")
    found = run(victim | state("a", result=False, commit="a" * 40) | state("c"))
    assert (found.commit, found.counts) == ("a" * 40, {"failed": 2, "compliant": 1})
    assert found.states == [State("failed", "ntp", "a", "file.managed")]
    assert "s3cret" not in repr(run({"cmd_|-a_|-echo s3cret_|-run": {"result": False, **secret}}))
    assert run(["Rendering SLS 'base:ntp' failed: s3cret"]).states == [
        State("failed", "ntp", cause="the SLS does not render")
    ]
    assert run(state("a", commit="../" + "a" * 40)).commit is None


def test_a_huge_return_makes_a_small_record():
    huge = {}
    for number in range(1000):
        huge |= state(f"{number}{'x' * 1000}", "\x1b" * 1000, result=False)
    found = run(huge, jid="9" * 10000)
    assert found.counts == {"failed": 1000} and len(json.dumps(found)) < 30_000


KEYS = st.sampled_from(["result", "changes", "comment", "status", "__sls__", "__commit__", "test"])
ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5) | st.binary(max_size=2),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            KEYS | st.just("a_|-b_|-c_|-d") | st.binary(max_size=1), inner, max_size=3
        )
    ),
    max_leaves=6,
)


@settings(max_examples=150)
@given(ANYTHING, ANYTHING, st.sampled_from(["state.apply", ["state.apply"], [[]], {}]))
def test_any_claim_gives_plain_data_or_nothing(result, arguments, function):
    found = returns.highstate(job(result, function=function) | {"fun_args": arguments})
    assert json.dumps(found and found.run).isprintable()
