"""Salt's own `roots` back end, which also answers a state run's questions about its commit.

It has the name of Salt's own, and so replaces it with no configuration. Without the library it is
Salt's own and nothing more, because every fix reaches the minions through it.
"""

import importlib.util
import logging
from typing import Any


def init() -> None:
    """Each pillar compile asks for this, and Salt would load every other back end to find it."""


_spec: Any = importlib.util.find_spec("salt.fileserver.roots")
exec(_spec.loader.get_code(_spec.name))

try:
    from saltern.runs.master import file_server as _file_server

    _file_server.extend(globals())
except Exception as error:
    logging.getLogger(__name__).warning(
        "State runs ask for every file, as on plain Salt: %s", error
    )
