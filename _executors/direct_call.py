"""Salt's default executor, behind the platforms that the settings assign to a function.

It has the name of Salt's own, and so replaces it with no configuration.
"""

import logging
from typing import TYPE_CHECKING, Any

log = logging.getLogger(__name__)

if TYPE_CHECKING:
    from saltern.platforms import rules
else:
    try:
        import _saltern_rules as rules
    except (ImportError, SyntaxError) as error:
        # Without this executor the minion could run nothing, not even a sync.
        log.error("saltern.module_platforms is not enforced: %s", error)
        rules = None


def execute(opts: Any, data: Any, func: Any, args: Any, kwargs: Any) -> Any:
    """Call the function, unless it is refused. For example, with this pillar only Linux runs `pkg`.

    .. code-block:: yaml

        saltern:
          module_platforms:
            pkg: [linux]
    """
    name = getattr(func, "name", None) or data.get("fun")
    if rules and isinstance(name, str):
        minion = rules.Minion(opts.get("grains") or {}, opts, opts.get("pillar"))
        objection = minion.check_function("module", name, func)
        if objection and objection.status:
            raise rules.InvalidPlatform(objection.message)
        if objection:
            log.warning("%s", objection.message)
    return func(*args, **kwargs)
