"""A new site, an old master's folders beside it, and Saltern's command between them."""

import contextlib
import json
import shutil
import sys
from unittest import mock

import pytest

from saltern import release
from saltern.cli import main
from support import write_tree
from support.repository import git


@pytest.fixture(scope="session")
def new_site(tmp_path_factory):
    return release.create_site(tmp_path_factory.mktemp("new") / "site")


class Move:
    """In the old master's files, `OLD` stands for their folder."""

    def __init__(self, new_site, folder, capfd):
        self.site, self.old, self._capfd = folder / "site", folder / "old", capfd
        shutil.copytree(new_site, self.site, symlinks=True)

    def write_old(self, files):
        filled = {name: text.replace("OLD", str(self.old)) for name, text in files.items()}
        write_tree(self.old, filled)

    def write_minions(self, minions):
        (self.site / "minions.json").write_text(json.dumps(minions))

    def saltern(self, *args, status=0):
        """In this process, since starting Salt costs more than most of the commands."""
        argv = ["saltern", *(arg.replace("OLD", str(self.old)) for arg in args)]
        with (
            contextlib.chdir(self.site),
            mock.patch.multiple(sys, argv=argv, path=sys.path[:], dont_write_bytecode=False),
        ):
            code = main.main()
        printed = "".join(self._capfd.readouterr()).replace(str(self.old), "OLD")
        assert code == status, printed
        return printed

    def read(self, path):
        return (self.site / path).read_text()

    def changes(self):
        return git(self.site, "status", "--porcelain")


@pytest.fixture
def move(new_site, tmp_path, capfd):
    return Move(new_site, tmp_path, capfd)
