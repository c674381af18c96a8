"""The minions to ask about, with their grains: from a master's cache, or from its export."""

import fnmatch
import json
import pickle
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from saltern.common.options import option
from saltern.compat import minions
from saltern.compat.compiler import mine
from saltern.errors import SalternError, suggestion
from saltern.pillar import Request
from saltern.pillar.sources import files
from saltern.pillar.tower import matchers
from saltern.pillar.yaml import parsing
from saltern.review.pillar_values import hidden, plain

FORMAT = 1
MAX_FILE_SIZE = 512 * 2**20

# The master options that shape pillar and hold neither a path nor a login.
_EXPORTED = (
    *("allow_undefined", "env_order", "ext_pillar_first", "jinja_*", "master_tops_first"),
    *("nodegroups", "pillar_includes_override_sls", "pillar_merge_lists", "renderer"),
    *("pillar_source_merging_strategy", "salt_tower.*", "top_file_merging_strategy"),
)
_EXPORTED_OURS = (
    *("gate", "gate_max_loss", "identity_parents", "master_minion"),
    *("platforms", "references", "render_deadline", "render_functions", "undeclared"),
)
_SECRET = re.compile(r"pass(w(or)?d|phrase)|secret|token|(private|api)_?key", re.IGNORECASE)
_STAND_IN = {"kernel": "Linux", "platform": "linux", "os": "Debian", "os_family": "Debian"}

Grains = dict[str, Any]


@dataclass(frozen=True)
class Fleet:
    """Sorted ids. Grains are fetched or unpacked at each use, so that a large fleet stays small."""

    ids: Sequence[str]
    lookup: Callable[[str], Grains | None]
    options: Mapping[str, Any] = field(default_factory=dict)
    # False if these are only examples, which prove nothing about what the fleet does not use.
    complete: bool = True
    # What `mine.get` gives a minion, if this is the master.
    mine: Callable[[str, Any, Any, str], Any] | None = None

    def grains(self, minion: str) -> tuple[Grains, bool]:
        """Grains that the caller may change, and whether they are real or a Debian stand-in's."""
        found = self.lookup(minion)
        return {**(found or _STAND_IN), "id": minion}, bool(found)

    def require(self, minion: str) -> None:
        if self.complete and minion not in self.ids:
            raise SalternError(f"there is no minion {minion!r}.{suggestion(minion, self.ids)}")

    def matching(self, target: str, opts: Mapping[str, Any]) -> "Fleet":
        """The minions of a compound target."""
        if target == "*":
            return self
        if re.search(r"(^|\s)[IJ]\W?@", target):
            raise SalternError("a target here takes ids, grains and nodegroups, but not pillar")
        chosen = []
        for minion in self.ids:
            request = Request(minion, {}, opts, self.grains(minion)[0])
            if (matched := matchers.matches(target, request, {})) is None:
                raise SalternError(f"{target!r} is not a valid compound target")
            chosen += [minion] if matched else []
        if not chosen:
            raise SalternError(f"no minion matches {target!r}")
        return replace(self, ids=chosen)

    def named(self, members: int) -> list[str]:
        """The ids in a set of minions, which is a number with one bit for each."""
        return [self.ids[bit.start()] for bit in re.finditer("1", f"{members:b}"[::-1])]


def of_master(opts: Mapping[str, Any]) -> Fleet:
    """The accepted minions, with the grains that each last sent."""
    return Fleet(minions.accepted(opts), minions.grains_reader(opts), mine=mine.reader(opts))


def of_names(names: Iterable[str]) -> Fleet:
    return Fleet(sorted(names), lambda _: None, complete=False)


def of_file(path: Path) -> Fleet:
    """Read an export, or else JSON or YAML that maps each id to its grains."""
    data = _read(path)
    options: Any = {}
    if isinstance(data, dict) and _is_export(data):
        if str(found := data.get("format", FORMAT)) != str(FORMAT):
            raise SalternError(f"{path} has format {found}; this release reads {FORMAT}")
        data, options = data.get("minions") or {}, data.get("options") or {}
    if not data or not isinstance(data, dict) or not isinstance(options, dict):
        raise SalternError(f"{path} names no minion: write it with salt-run saltern.export")
    for minion, grains in data.items():
        if type(minion) not in (str, int):
            raise SalternError(f"{path}: YAML reads an id as {minion}: put it in quotes")
        if not isinstance(grains, dict | None):
            raise SalternError(f"{path}: the grains of {minion!r} are not a mapping")
    packed = {str(minion): pickle.dumps(grains) for minion, grains in data.items()}
    return Fleet(sorted(packed), lambda m: pickle.loads(packed[m]) if m in packed else {}, options)


def _is_export(data: dict[Any, Any]) -> bool:
    """A minion may be called `format`, but no fleet is only `minions` and its `options`."""
    has_number = not isinstance(data.get("format"), dict | None)
    return has_number or {"minions"} <= data.keys() <= {"format", "options", "minions"}


def export(fleet: Fleet, opts: Mapping[str, Any]) -> dict[str, Any]:
    """What `of_file` reads."""
    options = {key: opts[key] for name in _EXPORTED for key in fnmatch.filter(opts, name)}
    ours = {f"saltern.{name}": option(opts, name) for name in _EXPORTED_OURS}
    options |= {key: value for key, value in ours.items() if value is not None}
    grains = {minion: _discreet(plain(fleet.lookup(minion) or {})) for minion in fleet.ids}
    return {"format": FORMAT, "options": plain(options), "minions": grains}


def _discreet(data: Any) -> Any:
    if isinstance(data, dict):
        return {k: hidden(v) if _SECRET.search(k) else _discreet(v) for k, v in data.items()}
    return [_discreet(item) for item in data] if isinstance(data, list) else data


def _read(path: Path) -> Any:
    try:
        if path.stat().st_size > MAX_FILE_SIZE:
            raise SalternError(f"{path} is larger than {MAX_FILE_SIZE >> 20} MiB")
        return json.loads(path.read_bytes())
    except OSError as error:
        raise SalternError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeError:
        raise SalternError(f"{path} is not UTF-8 text") from None
    except json.JSONDecodeError as error:
        if path.suffix != ".json":
            return parsing.load(files.read(str(path)) or "", str(path))
        raise SalternError(f"{path}:{error.lineno}: invalid JSON: {error.msg}") from None
    except RecursionError:
        raise SalternError(f"{path} is nested too deeply") from None
