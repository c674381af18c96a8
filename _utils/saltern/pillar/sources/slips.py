"""A name that finds no file is skipped, and so is a file without a mapping, unless by a slip."""

import os
import re

from saltern.pillar.errors import PillarError
from saltern.pillar.sources import files

_EXTENSIONS = ("", ".sls", ".yml", ".yaml", "/init.sls")
_KEY = r"[\w.-]+ *(:(?!//)|=)"
_COLON = "A key needs a colon, and a plain space after it"


def near_miss(name: str, folder: str, source: str) -> str | None:
    """The cause of an error, if the source spells the name and a file has a name much like it."""
    # A computed name may be one that this minion is not meant to find.
    if files.has_wildcard(name) or "{" in name:
        return None
    if re.match(r"[\w-]+:(?!//)|[A-Z]@", name) and _is_spelled(name, source):
        return f"this is read as a file name. {_COLON}"
    bare = re.sub(r"\s+#.*|^- +|,$", "", name).strip("'\" \xa0").replace("\\", "/")
    stem = re.sub(r"\.(sls|ya?ml)$", "", bare)
    stems = [stem, stem.lower(), stem.removeprefix("salt://")]
    # As in Salt's top file and includes.
    stems += [] if "/" in stem else [stem.replace(".", "/")]
    for other in dict.fromkeys(each + extension for each in stems for extension in _EXTENSIONS):
        if files.is_file(os.path.join(folder, other)) and _is_spelled(name, source):
            return f"there is no file {name!r}. Did you mean {other!r}?"
    return None


def refuse_keys_as_text(data: object, source: str, path: str) -> None:
    """YAML reads a file of only `port:8080` or `port = 8080` as one text."""
    if isinstance(data, str) and re.match(_KEY, data):
        found = re.search(f"(?m)^ *{_KEY}", source)
        line = source.count("\n", 0, found.start()) + 1 if found else 1
        raise PillarError(f"the whole file is read as one text. {_COLON}", path, line)


def _is_spelled(name: str, source: str) -> bool:
    return re.search(rf"(?<![\w/.}}]){re.escape(name)}(?![\w/.{{-])", source) is not None
