"""reclass inventories: parameters become pillar, applications states, and classes targets."""

from saltern.pillar.reclass.adapter import compile, open_inventory
from saltern.pillar.reclass.master import configured, folders, master_top, nodegroups

__all__ = ["compile", "configured", "folders", "master_top", "nodegroups", "open_inventory"]
