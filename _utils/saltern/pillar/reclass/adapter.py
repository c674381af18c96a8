"""A node as Salt wants it: as pillar, and as top data."""

from collections.abc import Mapping
from typing import Any

from saltern.common import environments
from saltern.pillar import incoming_data
from saltern.pillar.reclass.errors import ConfigError
from saltern.pillar.reclass.inventory import Inventory
from saltern.pillar.reclass.settings import Settings
from saltern.pillar.request import Request
from saltern.pillar.yaml import parsing


def settings_of(opts: Mapping[str, Any], options: Any) -> Settings:
    """The inventory is the first `base` file root unless the options say otherwise."""
    if not isinstance(options, Mapping) and options:
        raise ConfigError("reclass takes a mapping of options, such as inventory_base_uri: PATH")
    roots = opts.get("file_roots") or {}
    base = roots.get("base") or roots.get(environments.PLACEHOLDER) or [None]
    return Settings.parse(options or {}, base[0])


def open_inventory(request: Request, options: Any, branch: str | None = None) -> Inventory:
    """The inventory that the request's pillar environment, or else `branch`, selects."""
    settings = settings_of(request.opts, options)
    nodes, classes = settings.folders
    if not follows_branches(settings):
        return Inventory(settings, (nodes, classes))
    branch = branch or request.environment
    folders = request.resolve(nodes, branch), request.resolve(classes, branch)
    return Inventory(settings, folders, branch)


def follows_branches(settings: Settings) -> bool:
    return any(environments.PLACEHOLDER in folder for folder in settings.folders)


def compile(request: Request, options: Any, inventory: Inventory | None = None) -> dict[str, Any]:
    """The minion's pillar. A caller with many minions may open the inventory once."""
    inventory = inventory or open_inventory(request, options)
    settings = inventory.settings
    below, leftovers = None, {}
    if settings.propagate_pillar_data_to_reclass:
        leftovers = incoming_data.forget_previous_compile(request)
        below = parsing.copy(request.pillar)
    environment = _environment(request, settings)
    node = inventory.node(request.minion_id, environment, below, request.trace)
    pillar = _unshare(node.pillar)
    if below:
        incoming_data.drop_repeats(pillar, request.pillar, leftovers)
        incoming_data.make_room(request, pillar)
    return pillar


def top(request: Request, options: Any, inventory: Inventory | None = None) -> dict[str, list[str]]:
    """The minion's applications, under the environment that their states come from."""
    saltenv = request.opts.get("saltenv")
    branch = request.opts.get("pillarenv") or saltenv
    inventory = inventory or open_inventory(request, options, branch)
    settings = inventory.settings
    lineage = inventory.lineage(request.minion_id, _environment(request, settings))
    environment = lineage.environment
    if saltenv and environment == settings.default_environment and follows_branches(settings):
        # A run from a branch takes its states there, not half of them from base.
        environment = environments.validate(saltenv)
    return {environment: list(lineage.applications)}


def _unshare(data: Any) -> Any:
    """A deep copy. Finished data is plain and within the limits, so it needs none of the checks."""
    copy = data.copy()
    for key, value in data.items() if type(data) is dict else enumerate(data):
        if type(value) is dict or type(value) is list:
            copy[key] = _unshare(value)
    return copy


def _environment(request: Request, settings: Settings) -> str | None:
    """What replaces the node's own environment, if anything may."""
    if not settings.overrides_environment:
        return None
    name = request.opts.get("pillarenv") or request.opts.get("saltenv")
    return environments.validate(name) if name else None
