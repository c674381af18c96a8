"""A command that the tests run in a fork behaves as it would by itself."""

import os
import subprocess
import sys

import psutil

from support import eventually

PYTHON = [sys.executable, "-B", "-c"]
SHOW = """
import os, sys
print("salt.state" in sys.modules, sys.argv[1], os.environ["WORD"], os.getcwd(), input())
print("failed", file=sys.stderr)
sys.exit(3)
"""


def show(folder, **variables):
    env = os.environ | {"WORD": "variable"} | variables
    options = {"input": "typed", "cwd": folder, "env": env, "capture_output": True, "text": True}
    done = subprocess.run([*PYTHON, SHOW, "argument"], **options)
    return done.returncode, done.stdout, done.stderr


def test_only_a_command_with_the_servers_import_path_is_forked(tmp_path):
    said = f"argument variable {tmp_path} typed\n"
    assert show(tmp_path) == (3, f"True {said}", "failed\n")
    other = f"{tmp_path}:{os.environ['PYTHONPATH']}"
    assert show(tmp_path, PYTHONPATH=other) == (3, f"False {said}", "failed\n")


def test_a_killed_command_takes_its_fork_with_it():
    script = "import os, time; print(os.getpid(), flush=True); time.sleep(600)"
    with subprocess.Popen([*PYTHON, script], stdout=subprocess.PIPE) as command:
        fork = int(command.stdout.readline())
        command.kill()
    assert fork != command.pid
    eventually(lambda: not psutil.pid_exists(fork))
