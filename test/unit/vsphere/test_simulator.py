import pytest

from saltern.errors import SalternError
from saltern.sandbox import simulator

pytestmark = pytest.mark.one_salt


def test_without_our_simulator_it_takes_vcsim_or_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SalternError, match=r"golang-github-vmware-govmomi-dev.*vcsim"):
        simulator.command(tmp_path, tmp_path, 8989, 5)

    (tmp_path / "vcsim").touch(0o755)
    program, *options = simulator.command(tmp_path, tmp_path, 8989, 5)
    assert program == str(tmp_path / "vcsim")
    assert {"-l=127.0.0.1:8989", "-host=5"} <= set(options)
    assert simulator.PASSWORD not in " ".join(options)
