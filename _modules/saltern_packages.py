"""Check the settings of Salt's own package repository."""

from typing import Any

from saltern import packages
from saltern.platforms import declare

__virtualname__ = "saltern"

declare("any")


def __virtual__() -> str:
    return __virtualname__


def version_pattern(version: str | int) -> str:
    """Return what apt and dnf match for a major version (`3008.*`) or an exact one (`3008.4`).

    CLI Example:

        salt '*' saltern.version_pattern 3008
    """
    return packages.version_pattern(version)


def package_repository(settings: dict[str, Any]) -> dict[str, Any]:
    """Return the URLs, fingerprints and version pattern in what ``saltern.settings`` returned.

    .. code-block:: jinja

        {%- set repository = salt['saltern.package_repository'](settings) %}
    """
    repository = settings["repository"]
    return {
        "url": packages.checked_url(repository["url"], "salt:repository:url"),
        "key_url": packages.checked_url(repository["key_url"], "salt:repository:key_url"),
        "fingerprints": sorted(packages.fingerprints(repository["fingerprint"])),
        "version": packages.version_pattern(settings["version"]),
    }
