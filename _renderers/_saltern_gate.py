"""Makes a file of this folder Salt's own renderer of the same name, behind the platform check.

A renderer that fails to load hides Salt's, and then a minion cannot even sync its repair. So this
file needs nothing but Salt, and top files and pillar render whatever else is missing.
"""

import functools
import importlib
import importlib.util
from collections.abc import Callable
from types import CodeType
from typing import Any

from salt.exceptions import SaltRenderError


def install(module: dict[str, Any]) -> None:
    """Fill a renderer's globals with Salt's code for it, and put the check before `render`."""
    # Running Salt's source in these globals is what its loader would have done.
    exec(_salts_code(module["__name__"].rpartition(".")[2]), module)
    stock, check = module["render"], _load_check()

    @functools.wraps(stock)
    def render(*args: Any, **kwargs: Any) -> Any:
        # Salt passes this keyword for a state SLS and for nothing else.
        refusal = check(module, args, kwargs) if "rendered_sls" in kwargs else None
        return stock(*args, **kwargs) if refusal is None else refusal

    module["render"] = render


@functools.cache
def _salts_code(name: str) -> CodeType:
    """Kept, because a master loads its renderers again for every pillar that it compiles."""
    spec: Any = importlib.util.find_spec(f"salt.renderers.{name}")
    if spec is None:
        raise ImportError(f"This release of Salt has no {name} renderer")
    return spec.loader.get_code(spec.name)


def _load_check() -> Callable[..., Any]:
    try:
        return importlib.import_module("_saltern_platforms.sls").check
    except (ImportError, SyntaxError) as error:
        cause = f"The platform check did not load ({error}). Run saltutil.sync_renderers."

    def refuse(*_: Any) -> None:
        raise SaltRenderError(cause)

    return refuse
