"""Every write, as a state and as a function: a change, a second run, test=True, a fault, and the
neighbour."""

import pytest

from saltern.errors import SalternError
from support.vsphere import H2, ours, writes
from support.vsphere_cases import CASES
from support.vsphere_site import FUNCTIONS, STATES

FAULT = "The simulator was told to refuse this"


def each(cases):
    return pytest.mark.parametrize("case", cases, ids=[case.id for case in cases])


def observe(sim, case):
    return sim.using(case.subject, case.probe), sim.using(case.neighbour, case.probe)


def prepared(sim, minion, case):
    """Return the neighbour's setting, once it is clear that there is something to change."""
    case.prepare(sim, minion)
    own, neighbour = observe(sim, case)
    assert own != case.after
    sim.calls()
    return neighbour


@pytest.mark.one_salt
@each(CASES)
def test_state(sim, minion, case):
    function, name, arguments = case.state
    neighbour = prepared(sim, minion, case)
    expected = {"old": case.old, "new": case.new}
    if arguments.get("host_name") and case.on_identity:
        expected = {H2: expected}

    preview = minion.apply(function, name, test=True, **arguments)
    assert (preview["result"], preview["changes"]) == (None, expected), preview["comment"]
    assert writes(sim.calls()) == {}

    sim.inject("*", fault=FAULT)
    failed = minion.apply(function, name, **arguments)
    assert (failed["result"], failed["changes"]) == (False, {})
    assert FAULT in failed["comment"]
    assert case.subject in failed["comment"]
    sim.heal()

    done = minion.apply(function, name, **arguments)
    assert (done["result"], done["changes"]) == (True, expected), done["comment"]
    assert observe(sim, case) == (case.after, neighbour)

    sim.calls()
    for test in (False, True):
        again = minion.apply(function, name, test=test, **arguments)
        assert (again["result"], again["changes"]) == (True, {}), again["comment"]
    assert writes(sim.calls()) == {}
    assert "new-secret" not in str([preview, failed, done])


@pytest.mark.one_salt
@each(CASES)
def test_function(sim, minion, case):
    function, argument, arguments = case.function
    neighbour = prepared(sim, minion, case)

    sim.inject("*", fault=FAULT)
    try:
        message = minion.call(function, argument, **arguments)[H2]["error"]
        assert minion.retcode == 1
    except SalternError as error:
        message = str(error)
    assert FAULT in message
    assert case.subject in message
    sim.heal()

    assert minion.call(function, argument, **arguments)
    assert minion.retcode == 0
    assert observe(sim, case) == (case.after, neighbour)

    if not case.repeats:
        sim.calls()
        assert minion.call(function, argument, **arguments)
        assert (minion.retcode, writes(sim.calls())) == (0, {})


@each([case for case in CASES if case.on_identity])
def test_state_on_an_identity(sim, minion, case):
    function, name, arguments = case.state
    arguments = {key: value for key, value in arguments.items() if key != "host_name"}
    case.prepare(sim, minion)
    minion.use(None)
    with minion.as_identity(sim.login, case.subject):
        done = minion.apply(function, name, **arguments)
        assert done["changes"] == {"old": case.old, "new": case.new}, done["comment"]
        if case.new.get("present", True) or "host_name" in case.state[2]:
            again = minion.apply(function, name, **arguments)
            assert (again["result"], again["changes"]) == (True, {}), again["comment"]


def test_no_write_is_left_out(loaded_minion):
    """The rest have tests of their own, since they do not fit the table."""
    apart = {"vmware_esxi.rebooted", "vmware_esxi.password_present"}
    assert ours(loaded_minion.states) == {case.state[0] for case in CASES} | apart | STATES

    reads = ("get", "list", "in_", "info", "snapshot")
    functions = ours(loaded_minion.functions) - FUNCTIONS
    changing = {name for name in functions if not name.partition(".")[2].startswith(reads)}
    assert changing == {case.function[0] for case in CASES} | {"vmware_vm.revert_snapshot"}
