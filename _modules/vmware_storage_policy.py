"""VM storage policies."""

from __future__ import annotations

from typing import Any

from saltern.platforms import declare
from saltern.vsphere.kinds import ROOT
from saltern.vsphere.loader import Decorators, Target, changes, storage_policies

__virtualname__ = "storage_policy"

declare("any", "vcenter")
_vcenter = Decorators(ROOT, lambda: (__opts__, __pillar__, __grains__, __context__))


def __virtual__() -> str:
    return __virtualname__


@_vcenter.read()
def find(vcenter: Target, policy_name: str | None = None) -> list[dict[str, Any]]:
    """List the policies with their rules, or only the one of this name.

    CLI Example:

        salt vc1 storage_policy.find 'vSAN Default Storage Policy'
    """
    return storage_policies.listing(vcenter, policy_name)


@_vcenter.write()
def save(vcenter: Target, policy_config: dict[str, Any]) -> dict[str, str]:
    """Create a policy, or set the rules that are given. It has the form that `find` returns.

    CLI Example:

        salt vc1 storage_policy.save '{policyName: a, constraints: [{name: VSAN, stripeWidth: 2}]}'
    """
    plan = storage_policies.plan(vcenter, [policy_config])
    existed = storage_policies.listing(vcenter, str(policy_config["policyName"]))
    changes.apply(plan)
    return {"status": "updated" if existed else "created"}


@_vcenter.write()
def delete(vcenter: Target, policy_name: str) -> bool:
    """Delete a policy. vSphere refuses one that is in use.

    CLI Example:

        salt vc1 storage_policy.delete gold
    """
    return changes.ensure(storage_policies.plan_removal(vcenter, policy_name))
