"""The settings of the states under states/salt."""

from typing import Any

from saltern.bootstrap import settings as library
from saltern.options import unwrap
from saltern.platforms import declare

declare("unix")
__virtualname__ = "saltern"


def __virtual__() -> str:
    return __virtualname__


def settings(defaults: dict[str, Any]) -> dict[str, Any]:
    """Merge ``defaults.yaml``, pillar ``salt`` and the minion's ``saltern.overrides``.

    .. code-block:: jinja

        {%- import_yaml 'salt/defaults.yaml' as defaults %}
        {%- set settings = salt['saltern.settings'](defaults) %}
    """
    return library.layer(defaults, __opts__, __grains__, unwrap(__pillar__))


def master_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """Work out the master's config files from what ``saltern.settings`` returned.

    .. code-block:: jinja

        {%- set master = salt['saltern.master_settings'](settings) %}
    """
    return library.for_master(settings, __opts__)
