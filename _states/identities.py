"""The identity hubs beside this minion."""

from typing import Any

from saltern.platforms import declare

declare("any")


def refreshed(name: str) -> dict[str, Any]:
    """Have the running providers of pillar `identity_providers` read it again, and discover.

    With `test=True` nothing is asked, since a discovery adds and removes keys.

    .. code-block:: yaml

        identities_follow_pillar: identities.refreshed
    """
    from saltern.identities import formula

    opts = {**__opts__, "grains": __grains__.value()}
    return formula.refreshed(name, opts, __pillar__.get(formula.PILLAR_KEY))
