"""The master's engine that revokes identities along with their parent."""

import logging
import time
from collections.abc import Mapping
from typing import Any

import salt.utils.event

from saltern.errors import SalternError
from saltern.identities.master import trust
from saltern.identities.master.keys import Keys

log = logging.getLogger(__name__)

# A key file that is deleted by hand makes no event.
SWEEP_SECONDS = 60


def watch(opts: Mapping[str, Any]) -> None:
    """Prune at the start, whenever a parent's key changes, and now and then."""
    keys, parents = Keys(opts), trust.trusted(opts)
    with salt.utils.event.get_master_event(opts, opts["sock_dir"]) as bus:
        while True:
            try:
                for parent, ids in keys.prune().items():
                    log.warning("Revoked the %d identities of %s", len(ids), parent)
            except (SalternError, OSError) as error:
                log.error("Identities could not be revoked: %s", error)
            deadline = time.monotonic() + SWEEP_SECONDS
            while (left := deadline - time.monotonic()) > 0:
                event = bus.get_event(wait=left, tag="salt/key")
                if event and event.get("id") in parents:
                    break
