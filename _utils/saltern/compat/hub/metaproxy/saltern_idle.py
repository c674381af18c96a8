"""A metaproxy that leaves the proxy's id to the hub.

Salt's own would run jobs, schedules, beacons and startup states on the proxy's machine. This one
keeps only the process manager going, which restarts the hub if it dies.
"""

from typing import Any


async def _ignore(_event: Any) -> None:
    """A pillar refresh here would put the machine's grains into the master's cache."""


def tune_in(minion: Any, start: bool = True) -> None:
    """Stop listening, where Salt would begin."""
    minion._pre_tune()
    minion.handle_event = _ignore
    minion.pub_channel.close()
    minion.pub_channel = None
    # The manager's own loop has ended if the start took over ten seconds, as it had no child then.
    minion.add_periodic_callback("hub", minion.process_manager.check_children, interval=2)
