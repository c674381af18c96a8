import fnmatch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from saltern.errors import SalternError
from saltern.identities import Member
from saltern.identities.parent import roster


def member(wish, handle):
    return Member(wish, handle, {})


def handles(named):
    return {name: one.handle for name, one in named.items()}


@pytest.mark.parametrize(
    ("wish", "name"),
    [
        ("esxi.ESX1.Example.org", "esxi.esx1.example.org"),
        ("cluster.Zürich.Prod A", "cluster.zurich.prod-a"),
        ("datacenter.../../etc/passwd", "datacenter.8a5eda.etc-passwd"),
        ("cluster.dc.[a,b]*", "cluster.dc.a-b"),
        ("esxi.fe80::1", "esxi.fe80-1"),
    ],
)
def test_names(wish, name):
    assert roster.safe(wish) == name


def test_names_without_a_latin_letter_stay_apart():
    assert roster.safe("cluster.東京") != roster.safe("cluster.大阪")


@given(st.text(st.characters(), max_size=400) | st.text("a.-", max_size=400))
def test_any_text_gives_a_name_that_is_only_itself(wish):
    name = roster.safe(wish)
    assert roster.NAME.fullmatch(name) and len(name) <= roster.MAX_NAME
    assert fnmatch.filter([name, name + "x"], name) == [name]
    assert roster.safe(name) == name


def test_the_holder_keeps_its_name_and_the_newcomer_keeps_its_suffix():
    holder, newcomer = member("vm.A b", "9"), member("vm.a-b", "1")
    both = roster.assign([newcomer, holder], roster.assign([holder], {}))
    [suffixed] = set(both) - {"vm.a-b"}
    assert handles(both) == {"vm.a-b": "9", suffixed: "1"}
    assert handles(roster.assign([newcomer], both)) == {suffixed: "1"}


def test_a_renamed_member_moves_and_one_added_again_gets_its_name_back():
    held = roster.assign([member("a", "1"), member("b", "2")], {})
    assert handles(roster.assign([member("c", "1"), member("b", "3")], held)) == {
        "c": "1",
        "b": "3",
    }


WISHES = st.sampled_from(["a", "A", "a b", "a-b", "x" * 200, "x" * 150, ""])
INVENTORIES = st.dictionaries(st.sampled_from("123456"), WISHES)


@given(INVENTORIES, INVENTORIES)
def test_every_member_gets_one_safe_name_and_no_holder_loses_it(first, second):
    before = roster.assign([member(wish, handle) for handle, wish in first.items()], {})
    found = [member(wish, handle) for handle, wish in second.items()]
    after = roster.assign(found, before)
    assert sorted(handles(after).values()) == sorted(second)
    assert all(roster.NAME.fullmatch(name) and len(name) <= roster.MAX_NAME for name in after)
    assert all(after[name] == one for name, one in before.items() if one in found)
    assert roster.assign(reversed(found), before) == after


@pytest.mark.parametrize(
    ("held", "found", "sharp"),
    [
        ("abcd", "ab", True),
        ("abcd", "abc", False),
        ("ab", "a", False),
        ("abcd", "abxy", False),
        ("abcd", "a", True),
        ("a", "", True),
        ("", "", False),
        ("ab", "xy", True),
    ],
)
def test_sharp_loss(held, found, sharp):
    assert roster.is_sharp_loss(set(held), set(found)) is sharp


def kept_after(inventories, minutes_apart=5):
    """How many identities there are after each discovery, with `confirm_after` at an hour."""
    watch, held, counts = roster.LossWatch(), set(), []
    for number, found in enumerate(map(set, inventories)):
        is_doubted = watch.doubts(held, found, 60 * minutes_apart * number, 3600)
        held = held | found if is_doubted else found
        counts.append(len(held))
    return counts


@pytest.mark.parametrize(
    ("sizes", "minutes_apart", "kept"),
    [
        ([64, 32, 16, 8], 5, [64, 64, 64, 64]),
        ([100, 60, 36, 22], 5, [100, 60, 60, 60]),
        ([100, 90, 80, 70, 60, 50, 40], 5, [100, 90, 80, 70, 60, 60, 60]),
        ([100, 60, 36, 100], 5, [100, 60, 60, 100]),
        # A loss that has lasted is believed, and the next is measured from there.
        ([100, 60, 36, 36, 36, 36, 30], 25, [100, 60, 60, 60, 60, 36, 30]),
        ([100, 60, 36, 22], 61, [100, 60, 36, 22]),
    ],
)
def test_a_loss_in_steps_is_doubted_like_one_at_once(sizes, minutes_apart, kept):
    assert kept_after(map(range, sizes), minutes_apart) == kept


def test_objects_that_come_and_go_are_no_loss():
    assert kept_after(range(start, start + 10) for start in range(0, 40, 4)) == [10] * 10


def test_the_roster_is_stored_with_a_format(tmp_path):
    path, stored = tmp_path / "roster.json", roster.Roster({"a": Member("A", "1", {"x": [1]})}, {})
    stored.write(path)
    assert roster.Roster.read(path) == stored
    path.write_text('{"format": 2}')
    with pytest.raises(SalternError, match="format 2"):
        roster.Roster.read(path)
