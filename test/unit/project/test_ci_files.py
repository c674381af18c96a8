"""The scripts of the CI files that `saltern init` writes, run on a merge request."""

import http.server
import os
import subprocess
import sys
import threading
from urllib.parse import parse_qs

import pytest
import yaml

from support import write_tree
from support.importing import new_site  # noqa: F401
from support.repository import commit_all, git

pytestmark = pytest.mark.one_salt


@pytest.fixture
def job(new_site, tmp_path):  # noqa: F811
    """A clone at the head of a merge request, and a way to run a script there."""
    git(tmp_path, "clone", "-q", new_site, "job")
    folder = tmp_path / "job"
    git(folder, "checkout", "-q", "--detach")
    commit_all(write_tree(folder, {"pillar/site/salt.sls": "added: 1"}))

    def run(script, **variables):
        env = os.environ | {"SALTERN_PYTHON": sys.executable, "no_proxy": "127.0.0.1"} | variables
        done = subprocess.run(["bash", "-ec", script], cwd=folder, env=env, capture_output=True)
        assert done.returncode == 0, done

    return folder, run


def test_github(job, tmp_path):
    folder, run = job
    workflow = yaml.safe_load((folder / ".github/workflows/saltern.yml").read_text())
    write_tree(tmp_path, {"gh": f'#!/bin/sh\necho "$1 $2 $3" | cat - "$5" > {tmp_path}/posted'})
    (tmp_path / "gh").chmod(0o755)
    variables = {"RUNNER_TEMP": str(tmp_path), "GITHUB_STEP_SUMMARY": os.devnull}
    variables |= {"BASE": "main", "NUMBER": "7", "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    check, *rest = [step["run"] for step in workflow["jobs"]["review"]["steps"] if "run" in step]
    assert check == "bin/saltern check"
    for script in rest:
        run(script, **variables)
    posted = (tmp_path / "posted").read_text()
    assert posted.startswith("pr comment 7\n### ") and "+ added" in posted


def test_gitlab(job):
    folder, run = job
    pipeline, posted = yaml.safe_load((folder / ".gitlab-ci.yml").read_text()), []

    class Api(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
            posted.extend([self.path, self.headers["PRIVATE-TOKEN"], *form["body"]])
            self.send_response(201)
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), Api) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        for name in "check", "diff":
            run(
                "\n".join(pipeline["default"]["before_script"] + pipeline[name]["script"]),
                CI_API_V4_URL=f"http://127.0.0.1:{server.server_port}",
                CI_DEFAULT_BRANCH="main",
                CI_MERGE_REQUEST_TARGET_BRANCH_NAME="main",
                CI_MERGE_REQUEST_PROJECT_ID="3",
                CI_MERGE_REQUEST_IID="7",
                SALTERN_GITLAB_TOKEN="made-up",
            )
    assert posted[:2] == ["/projects/3/merge_requests/7/notes", "made-up"]
    assert "+ added" in posted[2]
