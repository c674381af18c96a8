"""The settings of the states under states/salt.

Whatever those states call must be in this one file: in the run that first syncs it, Salt's loader
finds no second new file.
"""

from __future__ import annotations

import sys
from typing import Any

from saltern.bootstrap import packages
from saltern.bootstrap import settings as library
from saltern.common.options import unwrap
from saltern.errors import SalternError
from saltern.platforms import declare, platforms

declare("unix")
__virtualname__ = "saltern"


def __virtual__() -> str:
    return __virtualname__


@platforms("unix", "windows")
def settings(defaults: dict[str, Any]) -> dict[str, Any]:
    """Merge ``defaults.yaml``, pillar ``salt`` and the minion's ``saltern.overrides``.

    .. code-block:: jinja

        {% import_yaml 'salt/defaults.yaml' as defaults %}
        {% set settings = salt['saltern.settings'](defaults) %}
    """
    return library.layer(defaults, __opts__, __grains__, unwrap(__pillar__))


def master_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """Work out the master's config files from what ``saltern.settings`` returned.

    .. code-block:: jinja

        {% set master = salt['saltern.master_settings'](settings) %}
    """
    if sys.version_info < (3, 10):  # noqa: UP036
        raise SalternError("a master needs Python 3.10 or newer: use Salt's own packages")
    from saltern.bootstrap import master_config

    return master_config.derive(settings, __opts__)


def api_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """Complete the master's options for salt-api, and refuse those that would leave it open.

    .. code-block:: jinja

        {% set api = salt['saltern.api_settings'](settings) %}
    """
    from saltern.bootstrap import beside_master

    return beside_master.api(settings, [str(__opts__["id"]), str(__grains__.get("fqdn", ""))])


def syndic_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """Complete the master's options for salt-syndic.

    .. code-block:: jinja

        {% set syndic = salt['saltern.syndic_settings'](settings) %}
    """
    from saltern.bootstrap import beside_master

    return beside_master.syndic(settings)


def ssh_roster(settings: dict[str, Any]) -> dict[str, Any]:
    """Return the path and the text of the roster that pillar ``salt:ssh:roster`` describes.

    .. code-block:: jinja

        {% set roster = salt['saltern.ssh_roster'](settings) %}
    """
    from saltern.bootstrap import beside_master

    return beside_master.roster(settings)


def vsphere_proxies(settings: dict[str, Any]) -> dict[str, Any]:
    """Work out the ids and the config of the proxies that pillar ``vsphere`` gives this machine.

    .. code-block:: jinja

        {% set proxies = salt['saltern.vsphere_proxies'](settings) %}
    """
    from saltern.bootstrap import proxies

    return proxies.derive(settings, unwrap(__pillar__).get("vsphere"), __opts__)


def version_pattern(version: str | int) -> str:
    """Return what apt and dnf match for a major version (`3008.*`) or an exact one (`3008.4`).

    CLI Example:

        salt '*' saltern.version_pattern 3008
    """
    return packages.version_pattern(version)


def package_repository(settings: dict[str, Any]) -> dict[str, Any]:
    """Return the URLs, fingerprints and version pattern in what ``saltern.settings`` returned.

    .. code-block:: jinja

        {% set repository = salt['saltern.package_repository'](settings) %}
    """
    repository = settings["repository"]
    return {
        "url": packages.checked_url(repository["url"], "salt:repository:url"),
        "key_url": packages.checked_url(repository["key_url"], "salt:repository:key_url"),
        "fingerprints": sorted(packages.fingerprints(repository["fingerprint"])),
        "version": packages.version_pattern(settings["version"]),
    }


def package_version(settings: dict[str, Any]) -> str:
    """Return the version to install in this run: the one that is here, or else the pinned one.

    Salt's packages need each other at the same version, and ``saltern.pinned`` changes them all.

    .. code-block:: jinja

        - version: {{ salt['saltern.package_version'](settings) | json }}
    """
    pattern = packages.version_pattern(settings["version"])
    # A machine that only compiles these states may lack the family's package manager.
    if "pkg.version" not in __salt__:
        return pattern
    return __salt__["pkg.version"](settings["common_package"]) or pattern
