"""The hub: many minions in one process. These names are all that a provider needs."""

from saltern.identities.call import Call, current, inventory_changed
from saltern.identities.provider import Inventory, Member, Provider

__all__ = ["Call", "Inventory", "Member", "Provider", "current", "inventory_changed"]
