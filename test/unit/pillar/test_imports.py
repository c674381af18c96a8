"""The renderers are synced to every minion, so they must need little."""

import subprocess
import sys

import pytest

from support import REPO

IMPORT = """
import sys, salt.template, salt.utils.yaml
sys.modules.update(dict.fromkeys(["fcntl", "grp", "pwd", "resource"]))
import saltern.pillar.tower.salt_renderer
print(*(name for name in sys.modules if name.startswith("saltern")))
"""


@pytest.mark.one_salt
def test_the_renderers_import_no_dialect_and_nothing_of_unix():
    done = subprocess.run(
        [sys.executable, "-c", IMPORT], cwd=REPO / "_utils", capture_output=True, text=True
    )
    assert "saltern.pillar.tower.renderers" in done.stdout, done.stderr
    assert not [word for word in ("compiler", "jinja", "references") if word in done.stdout]
