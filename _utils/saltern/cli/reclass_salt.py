"""Print the top data and the pillar that Salt gets from a reclass inventory."""

from typing import Any

from saltern.cli import reclass_command
from saltern.cli.reclass_command import Mode
from saltern.pillar.reclass.inventory import Node, ReclassInventory


def main() -> int:
    modes = [
        Mode(("-t", "--top"), "the states of every node, by environment", top, False),
        Mode(("-p", "--pillar"), "one node's pillar", pillar),
        Mode(("-f", "--formulas"), "one node's states", formulas),
    ]
    return reclass_command.run("reclass-salt", __doc__, modes, reclass_command.own_folder())


def top(inventory: ReclassInventory, *_: object) -> dict[str, Any]:
    environments: dict[str, Any] = {}
    for node in map(inventory.node, inventory.storage.node_names()):
        environments.setdefault(node.environment, {})[node.name] = node.applications
    return environments


def pillar(inventory: ReclassInventory, name: str, environment: str | None) -> dict[str, Any]:
    return _node(inventory, name, environment).pillar


def formulas(inventory: ReclassInventory, name: str, environment: str | None) -> dict[str, Any]:
    node = _node(inventory, name, environment)
    return {node.environment: node.applications}


def _node(inventory: ReclassInventory, name: str, environment: str | None) -> Node:
    return inventory.node(name, environment if inventory.settings.overrides_environment else None)
