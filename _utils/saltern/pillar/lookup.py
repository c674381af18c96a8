"""`a:b:0` in nested data, as Salt reads it."""

import functools
from typing import Any

import salt.utils.args
import salt.utils.data


def traverse(data: Any, key: Any, default: Any = None, delimiter: str = ":") -> Any:
    """Salt's `traverse_dict_and_list`, which parses YAML on every miss, without that cost."""
    if not isinstance(key, str):
        return salt.utils.data.traverse_dict_and_list(data, key, default, delimiter)
    for name in key.split(delimiter):
        if isinstance(data, dict) and name in data:
            data = data[name]
        elif isinstance(data, dict) and len(name) < 200 and _is_only_text(name):
            return default
        else:
            data = salt.utils.data.traverse_dict_and_list(data, [name], _MISSING)
            if data is _MISSING:
                return default
    return data


_MISSING = object()


@functools.lru_cache(maxsize=4096)
def _is_only_text(name: str) -> bool:
    """Whether the name cannot also mean a key of another type, as `80` can."""
    return salt.utils.args.yamlify_arg(name) == name
