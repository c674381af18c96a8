"""Salt's own opinion of an option's type. A daemon only logs it, and fails later."""

import salt.config

from saltern.compat.probes import probe


@probe("option types", "a new config cannot be checked, and the old one stays")
def option_types() -> bool:
    validate = salt.config._validate_opts
    return validate({"worker_threads": 5}) and not validate({"worker_threads": "many"})


def has_wrong_type(key: str, value: object) -> bool:
    option_types.require()
    return not salt.config._validate_opts({key: value})
