"""The check of a new config, on a Salt whose own check of types has changed."""

import pytest

from saltern.bootstrap import config_check
from support.changed_salt import changed_salt

VALIDATE = "def _validate_opts(opts):"


@pytest.mark.parametrize(
    "change",
    [{"_validate_opts": "_check_types"}, {VALIDATE: f"{VALIDATE}\n    return True"}],
    ids=["renamed", "takes anything"],
)
def test_the_old_config_stays_and_the_probe_is_named(tmp_path, monkeypatch, change):
    changed = changed_salt(tmp_path, {"config/__init__.py": change})
    monkeypatch.setenv("PYTHONPATH", changed["PYTHONPATH"])
    written = []
    name = str(tmp_path / "etc/minion.d/minion.conf")
    result = config_check.managed(name, {"ping_interval": 7}, written.append, test=False)
    assert (result["result"], written) == (False, [])
    assert "the probe 'option types' fails" in result["comment"]
