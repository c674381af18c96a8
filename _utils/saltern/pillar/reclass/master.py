"""What a master's config says about reclass: top data, inventory folders and class nodegroups."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from saltern.common.environments import PLACEHOLDER
from saltern.compat.master import master_tops
from saltern.errors import SalternError
from saltern.pillar.errors import PillarError
from saltern.pillar.reclass.adapter import open_inventory, settings_of, top
from saltern.pillar.reclass.lineage import Lineage
from saltern.pillar.reclass.storage import UnknownNodeError
from saltern.pillar.request import Request

log = logging.getLogger(__name__)

# No state has this name, so a highstate stops on it.
FAILED = "reclass_failed_see_the_master_log"


def configured(opts: Mapping[str, Any]) -> list[Any]:
    """The options of each inventory under `ext_pillar` and `master_tops`, without repeats."""
    found: list[Any] = []
    for entry in [*(opts.get("ext_pillar") or []), opts.get("master_tops")]:
        if isinstance(entry, Mapping) and "reclass" in entry and entry["reclass"] not in found:
            found.append(entry["reclass"])
    return found


def master_top(opts: Mapping[str, Any], minion: Mapping[str, Any]) -> dict[str, list[str]]:
    """The top data for a minion that sent its own options, of which only the environments count."""
    chosen = {name: minion.get(name) for name in ("saltenv", "pillarenv")}
    name = minion.get("id")
    try:
        if opts.get("__role") != "minion":
            name = master_tops.verified_id() or name
        request = Request(str(name), {}, {"file_roots": opts.get("file_roots"), **chosen}, {})
        return top(request, opts["master_tops"]["reclass"])
    except UnknownNodeError as error:
        log.error("No states from reclass: %s", error)
        return {}
    except SalternError as error:
        # Salt would log an exception and run the highstate without these states.
        log.error("No states from reclass for %r: %s", name, error)
        return {"base": [FAILED]}


def folders(opts: Mapping[str, Any], environment: str = "base") -> list[str]:
    """The folders of nodes and of classes in one environment. They need not exist."""
    paths = (path for options in configured(opts) for path in settings_of(opts, options).folders)
    return list(dict.fromkeys(path.replace(PLACEHOLDER, environment) for path in paths))


def nodegroups(opts: Mapping[str, Any], accepted: Iterable[str]) -> dict[str, str]:
    """A compound target for each class in base, for the nodes that have it or inherit it.

    A node whose classes cannot be worked out is in no group, and is logged.
    """
    minions = set(accepted)
    members: dict[str, set[str]] = defaultdict(set)
    for options in configured(opts):
        storage = open_inventory(Request("", {}, opts, {}), options, "base").storage
        # Salt's command line crashes on an unknown nodegroup, so an unused class has one too.
        members |= {name: set() for name in storage.classes.paths() if name not in members}
        names = set(storage.nodes.paths())
        for name in names | minions if storage.settings.ignore_node_notfound else names:
            try:
                classes = Lineage(storage, name, quiet=True).loaded
            except PillarError as error:
                log.warning("A node is left out of the class nodegroups: %s", error)
                continue
            for each in classes:
                members[each].add(name)
    return {name: _target(members[name], minions) for name in sorted(members)}


def _target(names: set[str], accepted: set[str]) -> str:
    # Salt reports a listed id that has no key as a failure. A pattern waits for it quietly, and
    # can spell an id with a comma or a space.
    listed = {name for name in names & accepted if re.fullmatch(r"[\w.@:+-]+", name)}
    patterns = [re.sub(r"[^\w-]", _escape, name) for name in sorted(names - listed)]
    words = [f"L@{','.join(sorted(listed))}"] if listed else []
    words += [rf"E@^(?:{'|'.join(patterns)})\Z"] if patterns else []
    return " or ".join(words) or r"E@\A\Z"


def _escape(character: re.Match[str]) -> str:
    return r"\." if character[0] == "." else f"\\U{ord(character[0]):08x}"
