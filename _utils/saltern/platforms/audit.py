"""What is declared, undeclared and refused on one minion."""

from typing import Any

import salt.fileclient
import salt.loader

from saltern.compat import state_run
from saltern.compat.modules import foreign_functions, load_hook

from . import sync
from .header import HeaderError, read_header
from .rules import STATUS, DeclarationError, Minion, declared_by, is_synced


def report(minion: Minion, opts: Any, saltenv: str, proxy: Any) -> dict[str, Any]:
    """Judge every SLS of the environment, and every function that did not come with Salt."""
    utils = salt.loader.utils(opts, proxy=proxy)
    modules = salt.loader.minion_mods(opts, utils=utils, proxy=proxy)
    states = salt.loader.states(opts, modules, utils, salt.loader.serializers(opts), proxy=proxy)
    return {
        "platform": minion.platform,
        "matches": minion.names(),
        "sls": _sls(minion, opts, saltenv),
        "modules": _functions(minion, opts, "module", modules),
        "states": _functions(minion, opts, "state", states),
        "problems": [
            *sync.warnings(opts),
            *filter(None, [state_run.failure(), load_hook.failure]),
            *minion.grain_clash(),
            *minion.misspelt_settings(),
        ],
    }


def _sls(minion: Minion, opts: Any, saltenv: str) -> dict[str, Any]:
    section = _section()
    top = opts["state_top"].removeprefix("salt://").removesuffix(".sls").replace("/", ".")
    with salt.fileclient.get_file_client(opts) as client:
        for name in sorted(set(client.list_states(saltenv)) - {top}):
            try:
                path = client.get_state(name, saltenv).get("dest")
                if not path:
                    section["invalid"][name] = "Salt cannot find the file by this name"
                elif header := read_header(path):
                    refused = minion.check_sls(name, header.platforms)
                    section["refused" if refused else "declared"][name] = list(header.platforms)
                else:
                    section["undeclared"].append(name)
            except (HeaderError, DeclarationError) as error:
                section["invalid"][name] = str(error)
    return section


def _functions(minion: Minion, opts: Any, kind: str, loader: Any) -> dict[str, Any]:
    section = _section()
    found = foreign_functions(loader)
    # A pattern stands for itself, so that its modules need not be loaded, or even be here.
    for name in sorted({*found, *minion.assigned_patterns(kind)}):
        function = found.get(name)
        declared = minion.assigned(kind, name) or declared_by(function)
        if not declared:
            if is_synced(function, opts):
                section["undeclared"].append(name)
            continue
        try:
            objection = minion.check_function(kind, name, function)
        except DeclarationError as error:
            section["invalid"][name] = str(error)
        else:
            refused = objection and objection.status == STATUS
            section["refused" if refused else "declared"][name] = list(declared)
    return section


def _section() -> dict[str, Any]:
    return {"declared": {}, "refused": {}, "undeclared": [], "invalid": {}}
