"""Salt's own opinion of an option's type. A daemon only logs it, and fails later."""

import logging

import salt.config
from salt.config import DEFAULT_MASTER_OPTS, DEFAULT_MINION_OPTS

from saltern.compat.probes import probe


@probe("option types", "a new config cannot be checked, and the old one stays")
def option_types() -> bool:
    return _takes("worker_threads", 5) and not _takes("worker_threads", "many")


def type_complaint(daemon: str, key: str, value: object) -> str:
    """What is wrong with the option's type, without its value. Nothing if Salt takes it."""
    option_types.require()
    usual = DEFAULT_MASTER_OPTS if daemon == "master" else DEFAULT_MINION_OPTS
    if value == usual.get(key) or _takes(key, value):
        return ""
    return f"{key}: Salt does not take this {type(value).__name__} here"


def _takes(key: str, value: object) -> bool:
    # Salt would log the value.
    log = logging.getLogger("salt.config")
    was_disabled, log.disabled = log.disabled, True
    try:
        return salt.config._validate_opts({key: value})
    finally:
        log.disabled = was_disabled
