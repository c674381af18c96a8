"""Settings that hold for every test."""

import os
import runpy
import subprocess
import sys
import tempfile

import pytest
import salt._logging
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("support")

from support import STARTUP, eventually  # noqa: E402

os.environ["PYTHONPATH"] = str(STARTUP)
runpy.run_path(STARTUP / "sitecustomize.py")

# Salt adds import hooks of a kind that Python 3.12 dropped, and pytest trips over them.
sys.meta_path[:] = [finder for finder in sys.meta_path if hasattr(finder, "find_spec")]

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# No test reads the git identity or settings of whoever runs it.
os.environ.update(GIT_CONFIG_GLOBAL=os.devnull, GIT_CONFIG_NOSYSTEM="1")

# Salt holds early log records until the process ends, when pytest has closed their stream.
salt._logging.shutdown_temp_handler()


@pytest.fixture(scope="session", autouse=True)
def salt_forks():
    serve = [sys.executable, "-c", "import sys, salt_forks; salt_forks.serve(sys.argv[1])"]
    with (
        tempfile.TemporaryDirectory(prefix="forks") as folder,
        subprocess.Popen([*serve, folder], stdin=subprocess.PIPE) as server,
    ):
        eventually(lambda: os.listdir(folder), pause=0.02)
        os.environ["TEST_SALT_FORKS"] = folder
        yield
        server.terminate()
