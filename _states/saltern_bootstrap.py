"""States that build a master or a minion."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from saltern.bootstrap import config_check, outcome, services
from saltern.common import config_files
from saltern.platforms import declare, platforms

declare("unix")
__virtualname__ = "saltern"


def __virtual__() -> str:
    return __virtualname__


@platforms("unix", "windows")
def config(
    name: str, options: dict[str, Any], user: str | None, mode: str = "0640"
) -> dict[str, Any]:
    """Manage a file in master.d or minion.d, unless Salt could not start with it.

    The changes name the options and never show their values.

    .. code-block:: yaml

        /etc/salt/master.d/workers.conf:
          saltern.config:
            - options: {worker_threads: 10}
            - user: salt
    """

    def write(text: str) -> dict[str, Any]:
        # On Windows a file has no mode, and gets the permissions of its folder.
        owner = {"user": user, "mode": None if __grains__.get("kernel") == "Windows" else mode}
        return __states__["file.managed"](
            name, contents=text, makedirs=True, show_changes=False, **owner
        )

    return config_check.managed(name, options, write, test=__opts__["test"])


def deployed(name: str, options: dict[str, Any]) -> dict[str, Any]:
    """Deploy base for the first time, as if the file ``name`` held these master options.

    .. code-block:: yaml

        /etc/salt/master.d/master.conf:
          saltern.deployed:
            - options: {user: salt, saltern.remote: /srv/salt}
    """
    from saltern.bootstrap import deployment

    return deployment.deployed(name, options, test=__opts__["test"])


def refreshed(name: str, force: bool = False) -> dict[str, Any]:
    """Do what ``salt-run saltern.refresh`` does, for the master whose config file is ``name``.

    .. code-block:: yaml

        /etc/salt/master:
          saltern.refreshed
    """
    from saltern.bootstrap import deployment

    return deployment.refreshed(name, Path(name), force=force, test=__opts__["test"])


def own_key_accepted(name: str) -> dict[str, Any]:
    """Make the master whose config folder is ``name`` accept this minion's key.

    .. code-block:: yaml

        /etc/salt:
          saltern.own_key_accepted
    """
    from saltern.bootstrap import own_key

    return own_key.accepted(Path(name), __opts__, test=__opts__["test"])


def gpg_key(name: str, user: str, public: str, label: str | None = None) -> dict[str, Any]:
    """Keep a GPG key in the keyring ``name``, and its public half in the file ``public``.

    It is the key with this ``label`` or, without one, the newest. No key is ever deleted.

    .. code-block:: yaml

        /etc/salt/gpgkeys:
          saltern.gpg_key:
            - user: salt
            - public: /etc/salt/public_keys/salt.asc
    """
    from saltern.bootstrap import gpg_key

    return gpg_key.present(Path(name), label, Path(public), user, test=__opts__["test"])


def ports_open(name: str, options: dict[str, Any], zone: str | None = None) -> dict[str, Any]:
    """Open the ports of the master whose config folder is ``name`` in a zone of firewalld.

    ``options`` win over that config. Without a zone, it only warns if the ports look closed.

    .. code-block:: yaml

        /etc/salt:
          saltern.ports_open:
            - options: {ret_port: 4506}
            - zone: internal
    """
    from saltern.bootstrap import firewall

    options = config_files.read(Path(name), "master") | options
    return firewall.ports_open(name, options, zone, test=__opts__["test"])


def pinned(name: str) -> dict[str, Any]:
    """Upgrade or downgrade Salt's packages to the version ``name``, once this run has returned.

    .. code-block:: yaml

        '3008.*':
          saltern.pinned
    """

    def rpm_releases() -> list[str]:
        return __salt__["pkg.list_repo_pkgs"]("salt").get("salt", [])

    installed, family = __salt__["pkg.list_pkgs"](), __grains__["os_family"]
    return services.pinned(name, installed, family, rpm_releases, test=__opts__["test"])


def after_the_run(name: str, enabled: bool = True, control: str = "systemctl") -> dict[str, Any]:
    """Restart a service when a watched state changes, but only once this run has returned.

    A service that is not running is left alone. One that is not ``enabled`` is stopped instead.

    .. code-block:: yaml

        salt-minion:
          saltern.after_the_run:
            - watch:
              - saltern: salt_minion_config
    """
    if enabled:
        return outcome(name, f"{name} needs no restart")
    return services.after_the_run(name, "stop", control, test=__opts__["test"])


def mod_watch(
    name: str, sfun: str, enabled: bool = True, control: str = "systemctl", **_: Any
) -> dict[str, Any]:
    """Salt calls this when something that a state watches has changed.

    .. code-block:: yaml

        - watch:
          - saltern: salt_minion_config
    """
    if sfun != "after_the_run" or not enabled:
        return outcome(name, "Nothing to restart")
    return services.after_the_run(name, "restart", control, test=__opts__["test"])
