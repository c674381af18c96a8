"""VM storage policies."""

from __future__ import annotations

from typing import Any

from saltern.platforms import declare
from saltern.vsphere.kinds import ROOT
from saltern.vsphere.loader import Decorators, Plan, Target, storage_policies

__virtualname__ = "storage_policy"

declare("any", "vcenter")
_vcenter = Decorators(ROOT, lambda: (__opts__, __pillar__, __grains__, __context__))


def __virtual__() -> str:
    return __virtualname__


@_vcenter.state()
def config(vcenter: Target, config: list[Any]) -> Plan:
    """These policies exist, and have these rules. Their other rules stay as they are.

    Example:

        policies:
          storage_policy.config:
            - config:
              - policyName: gold
                constraints: [{name: VSAN, hostFailuresToTolerate: 2}]
    """
    return storage_policies.plan(vcenter, config)


@_vcenter.state()
def absent(vcenter: Target, name: str) -> Plan:
    """There is no policy `name`. vSphere refuses to delete one that is in use.

    Example:

        gold:
          storage_policy.absent
    """
    return storage_policies.plan_removal(vcenter, name)
