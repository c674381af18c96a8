# What Salt's loader puts into each module's globals, for the type checker.
from typing import Any

__context__: Any
__env__: Any
__grains__: Any
__jid_event__: Any
__low__: Any
__opts__: Any
__pillar__: Any
__proxy__: Any
__runners__: Any
__salt__: Any
__states__: Any
__utils__: Any
