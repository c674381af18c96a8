"""Settings that hold for every test."""

import os
import runpy
import sys

import pytest
import salt._logging
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("support")

from support import STARTUP  # noqa: E402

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
