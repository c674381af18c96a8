"""The commands of the manual and the README, in a clone."""

import json

import pytest

from support import manual, write_tree
from support.repository import commit_all, git
from support.review import saltern

PAGE = "docs/render.md"
ROOTS = ["--file-root", "states"]


@pytest.mark.one_salt
def test_render_and_diff_print_what_the_pages_show(tmp_path):
    sls, template = manual.examples(PAGE, "Rendered states")
    minions = {name: {"kernel": "Linux", "num_cpus": 2} for name in ("web1", "web2", "db1")}
    files = {
        "minions.json": json.dumps(minions),
        "states/top.sls": "base: {'web*': [nginx]}",
        "states/nginx/init.sls": sls,
        "states/nginx/files/nginx.conf.jinja": template,
    }
    git(tmp_path, "init", "-qb", "main")
    commit_all(write_tree(tmp_path, files))
    git(tmp_path, "checkout", "-qb", "gzip")
    changed = {"states/nginx/files/nginx.conf.jinja": template.replace("off", "on")}
    commit_all(write_tree(tmp_path, changed))
    git(tmp_path, "checkout", "-q", "main")
    (diff,) = manual.examples(PAGE, "See what a merge would change")
    assert manual.examples("README.md", "Push, see the diff, roll out")[0] == diff
    for example in (*manual.examples(PAGE, "See what a minion would run"), diff):
        command, _, output = example.partition("\n")
        done = saltern(*command.split()[2:], *ROOTS, cwd=tmp_path)
        assert (done.stdout, done.returncode) == (output, example == diff), done.stderr
