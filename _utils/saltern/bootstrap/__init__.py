"""What the states under states/salt need to build a master or a minion.

Every minion imports this. So `master_config`, `deployment` and `own_key`, which bring the master's
code with them, are imported only by the functions that `salt.master` calls.
"""

from typing import Any


def outcome(name: str, comment: str, changes: Any = None, *, test: bool = False) -> dict[str, Any]:
    result = None if test and changes else True
    return {"name": name, "result": result, "changes": changes or {}, "comment": comment}


def failure(name: str, comment: str) -> dict[str, Any]:
    return {**outcome(name, comment), "result": False}
