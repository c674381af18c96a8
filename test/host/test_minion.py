"""What holds on any minion that `salt.minion` built. Test Kitchen runs these too."""

from support.host_onedir import MAJOR


def test_the_service_runs_and_starts_at_boot(minion):
    assert minion.service("salt-minion").is_running
    assert minion.service("salt-minion").is_enabled


def test_there_is_no_master_on_it(minion):
    assert not minion.exists("salt-master")


def test_the_pinned_version_is_installed(minion):
    assert minion.package("salt-minion").version.startswith(f"{MAJOR}.")


def test_its_config_is_managed_and_private(minion):
    config = minion.file("/etc/salt/minion.d/minion.conf")
    assert config.content_string.startswith("# Managed by Salt")
    assert (config.user, config.mode) == ("root", 0o640)


def test_its_platform_is_known(minion):
    assert minion.check_output("salt-call --local --out=txt grains.get platform") == "local: linux"
