"""The check that the gate renderers make before they render a state SLS."""

import io
import json
from typing import Any

from salt.exceptions import SaltRenderError

from .header import HeaderError, read_header
from .rules import DeclarationError, Minion
from .run import Run

# The stage after one of these expects text.
_TEMPLATE_ENGINES = ("jinja", "mako")


def check(renderer: dict[str, Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Return what stands in for a refused SLS, or None to let the renderer go on.

    Every stage of a pipe asks, and all get the same answer.
    """
    path = kwargs.get("tmplpath")
    if not path or path == ":string:":
        return None
    run = Run.current(kwargs["rendered_sls"], lambda: _minion(renderer))
    if path in run.cleared:
        return None
    call = dict(zip(("data", "saltenv", "sls"), args, strict=False), **kwargs)
    saltenv, sls = call.get("saltenv", "base"), call.get("sls", "")
    header = None
    try:
        header = read_header(path)
        objection = run.minion.check_sls(sls, header.platforms if header else None)
    except HeaderError as error:
        raise SaltRenderError(str(error)) from None
    except DeclarationError as error:
        raise SaltRenderError(f"line {header.line}: {error}" if header else str(error)) from None
    if objection is None or objection.status is None:
        if objection:
            run.warn(objection.message)
        run.cleared.add(path)
        return None
    arguments = [{"name": sls}, {"comment": objection.message}, {"status": objection.status}]
    high = {f"{objection.status}:{saltenv}:{sls}": {"saltern.refused": arguments}}
    if renderer["__name__"].endswith(_TEMPLATE_ENGINES):
        return io.StringIO(json.dumps(high, ensure_ascii=False))
    return high


def _minion(renderer: dict[str, Any]) -> Minion:
    """From the objects behind the loader's proxies, which mean something else in each loader."""
    dunders = (renderer[name] for name in ("__grains__", "__opts__", "__pillar__"))
    return Minion(*(one.value() if hasattr(one, "value") else one for one in dunders))
