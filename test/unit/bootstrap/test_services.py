"""A change of Salt's version on the RedHat family. test/host runs it with the real dnf."""

import pytest

from saltern.bootstrap import services

pytestmark = pytest.mark.one_salt


@pytest.mark.parametrize(
    ("programs", "chosen"), [(["dnf", "yum"], "dnf"), (["tdnf", "yum"], "tdnf"), (["yum"], "yum")]
)
@pytest.mark.parametrize(("old", "verb"), [("3006.9-0", "install"), ("3008.4-0", "downgrade")])
def test_the_machines_own_manager_is_given_the_newest_release(
    tmp_path, monkeypatch, programs, chosen, old, verb
):
    for program in programs:
        (tmp_path / program).touch(mode=0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    change = services._rpm_change({"salt": old, "salt-minion": old}, ["3006.9-0", "3006.10-0"])
    assert change == [chosen, "--assumeyes", verb, "salt-3006.10-0", "salt-minion-3006.10-0"]


def test_a_version_that_the_repository_lacks_is_an_error():
    result = services.pinned(
        "3008.1", {"salt": "3008.4-0"}, "RedHat", lambda: ["3008.10-0", "3008.4-0"], test=False
    )
    assert result["result"] is False
    assert result["comment"].endswith("the repository has no such version")
