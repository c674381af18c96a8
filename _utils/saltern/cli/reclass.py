"""Print what a reclass inventory says about one node, or about all of them."""

import time
from typing import Any

from saltern.cli import reclass_command
from saltern.cli.reclass_command import Mode
from saltern.pillar.reclass.inventory import ReclassInventory


def main() -> int:
    modes = [
        Mode(("-i", "--inventory"), "every node, class and application", everything, False),
        Mode(("-n", "--nodeinfo"), "one node", node_info),
        Mode(("-f", "--nodeapps"), "one node's applications", applications),
    ]
    return reclass_command.run("reclass", __doc__, modes, reclass_command.SYSTEM_FOLDER)


def everything(inventory: ReclassInventory, *_: object) -> dict[str, Any]:
    nodes = {name: node_info(inventory, name, None) for name in inventory.storage.node_names()}
    data: dict[str, Any] = {"__reclass__": {"timestamp": time.strftime("%c")}, "nodes": nodes}
    for kind in ("classes", "applications"):
        members = data[kind] = {}
        for name, node in nodes.items():
            for each in node[kind]:
                members.setdefault(each, []).append(name)
    return data


def node_info(inventory: ReclassInventory, name: str, environment: str | None) -> dict[str, Any]:
    node = inventory.node(name, environment)
    return {
        "__reclass__": {
            "node": name,
            "name": name,
            "uri": f"yaml_fs://{node.file}" if node.file else "",
            "environment": node.environment,
            "timestamp": time.strftime("%c"),
        },
        "classes": node.classes,
        "applications": node.applications,
        "parameters": node.parameters,
        "exports": node.exports,
        "environment": node.environment,
    }


def applications(inventory: ReclassInventory, name: str, environment: str | None) -> dict[str, Any]:
    return {"applications": inventory.node(name, environment).applications}
