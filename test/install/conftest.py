"""Fresh Python environments outside the checkout, with Saltern installed as users install it."""

import importlib.metadata
import os
import subprocess
import sys
import sysconfig

import pytest

from support.repository import snapshot


class Environment:
    """A new virtual environment. It borrows this one's Salt, which takes minutes to build."""

    def __init__(self, folder):
        self.folder, self.bin = folder, folder / "venv/bin"
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "venv"], check=True)
        [self.packages] = folder.glob("venv/lib/python3.*/site-packages")
        (self.packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
        for name in "salt", "pip":
            entries = importlib.metadata.distribution(name).entry_points
            for entry in entries.select(group="console_scripts"):
                (self.bin / entry.name).write_text(
                    f"#!{self.bin}/python\nimport sys\nfrom {entry.module} import {entry.attr}\n"
                    f"if __name__ == '__main__':\n    sys.exit({entry.attr}())\n"
                )
                (self.bin / entry.name).chmod(0o755)

    def run(self, script, *, cwd=None, status=0, **variables):
        """Run a shell script in the environment, and return all that it printed."""
        ours = ("SALTERN_", "GIT_AUTHOR", "GIT_COMMITTER", "EMAIL")
        env = {key: value for key, value in os.environ.items() if not key.startswith(ours)}
        env |= {key: str(value) for key, value in variables.items()}
        # So that git does not make up an author from the user and host names.
        env |= {"GIT_CONFIG_PARAMETERS": "'user.useConfigOnly=true'"}
        done = subprocess.run(
            ["bash", "-ec", script],
            cwd=cwd or self.folder,
            env=env | {"PATH": f"{self.bin}:{env['PATH']}"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert done.returncode == status, done.stdout
        return done.stdout


@pytest.fixture(scope="session")
def source(tmp_path_factory):
    return snapshot(tmp_path_factory.mktemp("source"), as_released=True)


@pytest.fixture(scope="session")
def fresh(tmp_path_factory):
    return lambda: Environment(tmp_path_factory.mktemp("env"))


@pytest.fixture(scope="session")
def by_wheel(fresh, source):
    environment = fresh()
    environment.run('pip wheel --no-deps "$CLONE" && pip install saltern-*.whl', CLONE=source)
    return environment


@pytest.fixture(scope="session")
def by_git_url(fresh, source):
    environment = fresh()
    environment.run('pip install "git+$SALTERN_URL"', SALTERN_URL=source.as_uri())
    return environment
