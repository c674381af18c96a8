"""States for the boxes of the shelf provider."""

from saltern.platforms import declare

declare("box")


def met(name):
    """Meet the job's other identities in the middle of a state, and report what is seen then."""
    seen = __salt__["box.whoami"]()
    seen |= {"low": __low__["name"], "env": __env__, "test": __opts__["test"]}
    return {"name": name, "result": True, "changes": seen, "comment": ""}


def awaited(name):
    return {"name": name, "result": __salt__["box.wait_for"](name), "changes": {}, "comment": ""}
