"""A master and a minion, bootstrapped on systemd hosts. Test Kitchen gives its own by --hosts."""

from pathlib import Path

import pytest
import testinfra

from support.host import Network
from support.host_site import (
    BOOTSTRAP,
    ORIGIN,
    accept_key,
    await_minion,
    machine,
    mirror_flags,
    shell,
)


def pytest_collection_modifyitems(items):
    # The first test also waits for the image, the packages and a bootstrap.
    ours = [item for item in items if item.path.is_relative_to(Path(__file__).parent)]
    for item in ours:
        item.add_marker(pytest.mark.timeout(1500))
    # The shared hosts come last, so that their daemons do not idle through the other tests.
    items.sort(key=lambda item: item in ours and bool({"master", "minion"} & {*item.fixturenames}))


@pytest.fixture(scope="session")
def network():
    with Network() as network:
        yield network


def given_host(config):
    names = "ssh_config", "ssh_identity_file", "ssh_extra_args", "sudo"
    options = {name: config.getoption(name) for name in names}
    return config.option.hosts and testinfra.get_host(config.option.hosts, **options)


@pytest.fixture(scope="session")
def master(request):
    """A Debian master whose own minion is `salt`."""
    if host := given_host(request.config):
        return host
    network = request.getfixturevalue("network")
    host = machine(network, "salt")
    shell(host, f"git clone {ORIGIN} /srv/salt")
    shell(host, f"{BOOTSTRAP} {mirror_flags(network)}")
    await_minion(host, "salt")
    return host


@pytest.fixture(scope="session")
def minion(request):
    """That master's minion `web1`, of the RedHat family. It has dnf only as `yum`."""
    if host := given_host(request.config):
        return host
    network, master = request.getfixturevalue("network"), request.getfixturevalue("master")
    host = machine(network, "second", "redhat")
    shell(host, f"git clone {ORIGIN} /opt/site; mv /usr/bin/dnf /usr/bin/yum")
    bootstrap = "/opt/site/bin/saltern bootstrap minion --master 127.0.0.1:4506 --id web1"
    shell(host, f"{bootstrap} {mirror_flags(network, 'redhat')}")
    accept_key(master, "web1")
    await_minion(master, "web1")
    return host
