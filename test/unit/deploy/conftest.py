import shutil

import pytest

from support.deploy import Deployment, make_remote


@pytest.fixture(scope="session")
def deployed_once(tmp_path_factory):
    root = tmp_path_factory.mktemp("deployed")
    make_remote(root)
    report = Deployment(root).refresh()
    assert report["result"], report
    return root


@pytest.fixture
def deployment(deployed_once, tmp_path):
    """A site on which base is deployed."""
    for name in ("origin.git", "envs"):
        shutil.copytree(deployed_once / name, tmp_path / name, symlinks=True)
    return Deployment(tmp_path)
