"""Salt's own `pyobjects` renderer, behind the check of an SLS's `# platforms:` header."""

import _saltern_gate  # type: ignore[import-not-found]

_saltern_gate.install(globals())
