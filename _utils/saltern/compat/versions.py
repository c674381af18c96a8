"""The releases of Salt that are supported, and the small things that they do differently."""

import sys
from collections.abc import Mapping
from typing import Any

import salt.version

from saltern.compat.probes import probe
from saltern.errors import SalternError

OLDEST, NEWEST = 3006, 3008
VERSION: str = salt.version.__version__
VERSION_INFO: tuple[int, ...] = tuple(salt.version.__version_info__)
RELEASE = VERSION_INFO[0]
MODERN = RELEASE >= 3008

# Since 3008, `hide` wraps a pillar so that it prints masked.
try:
    from salt.utils.secret import expose
    from salt.utils.secret import hide as hide
except ImportError:
    expose = hide = lambda value: value


@probe("supported release", f"Salt {VERSION} is untested: install one from {OLDEST} to {NEWEST}")
def supported() -> bool:
    return OLDEST <= RELEASE <= NEWEST


@probe("masked pillar", "secrets could be printed, or read as asterisks")
def masks_pillar() -> bool:
    return not MODERN or "salt.utils.secret" in sys.modules


def plain(value: Any) -> Any:
    """A deep copy without the wrappers that Salt puts around options and pillar."""
    value = expose(value)
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    return [plain(item) for item in value] if isinstance(value, list) else value


def require_working_proxy() -> None:
    """Refuse the Python on which this Salt's salt-proxy hangs."""
    if MODERN and sys.version_info < (3, 12):
        raise SalternError(
            f"salt-proxy {VERSION} hangs on Python 3.11 and older. "
            "Use Salt's own packages, or install Salt on Python 3.12 or newer."
        )
