"""Salt's own `gpg` renderer, which here starts gpg only once for each message.

A renderer that fails to load hides Salt's. So without the library, this is Salt's and no more.
"""

from __future__ import annotations

import functools
import importlib
import importlib.util
from typing import Any


def _install(module: dict[str, Any]) -> None:
    spec: Any = importlib.util.find_spec("salt.renderers.gpg")
    # Running Salt's source in these globals is what its loader would have done.
    exec(spec.loader.get_code(spec.name), module)
    stock = module["render"]

    @functools.wraps(stock)
    def render(gpg_data: Any, *args: Any, **options: Any) -> Any:
        try:
            secrets = importlib.import_module("saltern.pillar.sources.secrets")
        except Exception:
            return stock(gpg_data, *args, **options)
        return secrets.render(gpg_data, stock, module, options)

    module["render"] = render


_install(globals())
