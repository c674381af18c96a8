"""A node as Salt wants it: as pillar, and as top data."""

from collections.abc import Mapping
from typing import Any

from saltern.common import environments
from saltern.pillar.errors import PillarError
from saltern.pillar.guards import ciphertext, time_limit
from saltern.pillar.reclass.inventory import ReclassInventory
from saltern.pillar.reclass.lineage import Lineage
from saltern.pillar.reclass.settings import ConfigError, Settings
from saltern.pillar.reclass.storage import Storage
from saltern.pillar.request import Request
from saltern.pillar.sources import earlier_pillars
from saltern.pillar.yaml import parsing


def settings_of(opts: Mapping[str, Any], options: Any) -> Settings:
    """The inventory is the first `base` file root unless the options say otherwise."""
    if not isinstance(options, Mapping) and options:
        raise ConfigError("reclass takes a mapping of options, such as inventory_base_uri: PATH")
    roots = opts.get("file_roots") or {}
    base = roots.get("base") or roots.get(environments.PLACEHOLDER) or [None]
    return Settings.parse(options or {}, base[0])


def open_inventory(request: Request, options: Any, branch: str | None = None) -> ReclassInventory:
    """The inventory that the request's pillar environment, or else `branch`, selects."""
    settings = settings_of(request.opts, options)
    branch = (branch or request.environment) if settings.follows_branches else ""
    nodes, classes = (request.resolve(folder, branch) for folder in settings.folders)
    return ReclassInventory(Storage(settings, nodes, classes), branch)


def compile(request: Request, options: Any) -> dict[str, Any]:
    """The minion's pillar."""
    inventory = open_inventory(request, options)
    settings = inventory.settings
    below, leftovers = None, {}
    if settings.propagate_pillar_data_to_reclass:
        leftovers = earlier_pillars.forget_previous_compile(request)
        below = parsing.copy(request.pillar)
    environment = _environment(request, settings)
    with time_limit.of(request.opts):
        node = inventory.node(request.minion_id, environment, below, request.trace)
    for each in (each for each in node.definitions if each.text_if_encrypted):
        try:
            ciphertext.check_shebangs(node.parameters, [each.text_if_encrypted], request.opts)
        except PillarError as error:
            raise error.at(each.file, 1) from None
    pillar = parsing.copy(node.pillar)
    if below:
        earlier_pillars.drop_repeats(pillar, request.pillar, leftovers)
        earlier_pillars.make_room(request, pillar)
    return pillar


def top(request: Request, options: Any) -> dict[str, list[str]]:
    """The minion's applications, under the environment that their states come from."""
    saltenv = request.opts.get("saltenv")
    inventory = open_inventory(request, options, request.opts.get("pillarenv") or saltenv)
    settings = inventory.settings
    lineage = Lineage(inventory.storage, request.minion_id, _environment(request, settings))
    environment = lineage.environment
    if saltenv and environment == settings.default_environment and settings.follows_branches:
        # A run from a branch takes its states there, not half of them from base.
        environment = environments.validate(saltenv)
    return {environment: list(lineage.applications)}


def _environment(request: Request, settings: Settings) -> str | None:
    """What replaces the node's own environment, if anything may."""
    name = request.opts.get("pillarenv") or request.opts.get("saltenv")
    return environments.validate(name) if name and settings.overrides_environment else None
