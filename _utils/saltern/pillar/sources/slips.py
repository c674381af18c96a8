"""A name that finds no file is skipped. Where it all but names a file, that is a slip."""

import os
import re

from saltern.pillar.sources import files

_EXTENSIONS = ("", ".sls", ".yml", ".yaml", "/init.sls")


def near_miss(name: str, folder: str, source: str) -> str | None:
    """The cause of an error, if the source spells the name and a file has a name much like it."""
    # A computed name may be one that this minion is not meant to find.
    if files.has_wildcard(name) or "{" in name:
        return None
    if re.match(r"[\w-]+:(?!//)|[A-Z]@", name) and _is_spelled(name, source):
        return "this is read as a file name. A key needs a colon, and a plain space after it"
    bare = re.sub(r"\s+#.*|^- +|,$", "", name).strip("'\" \xa0").replace("\\", "/")
    stem = re.sub(r"\.(sls|ya?ml)$", "", bare)
    stems = [stem, stem.lower(), stem.removeprefix("salt://")]
    # As in Salt's top file and includes.
    stems += [] if "/" in stem else [stem.replace(".", "/")]
    for other in dict.fromkeys(each + extension for each in stems for extension in _EXTENSIONS):
        if files.is_file(os.path.join(folder, other)) and _is_spelled(name, source):
            return f"there is no file {name!r}. Did you mean {other!r}?"
    return None


def _is_spelled(name: str, source: str) -> bool:
    return re.search(rf"(?<![\w/.}}]){re.escape(name)}(?![\w/.{{-])", source) is not None
