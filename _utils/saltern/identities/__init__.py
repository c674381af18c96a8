"""The hub: many minions in one process. These names are all that a provider needs."""

from saltern.identities.call import Call, current, inventory_changed
from saltern.identities.provider import Inventory, Login, Member, Provider, StockModules

__all__ = [
    "Call",
    "Inventory",
    "Login",
    "Member",
    "Provider",
    "StockModules",
    "current",
    "inventory_changed",
]
