"""Salt's own renderer of this file's name, behind the check of an SLS's `# platforms:` header.

Most files of this folder are links to this one. A renderer that fails to load hides Salt's, and
then a minion cannot even sync its repair. So this file needs nothing but Salt, on any Python that
Salt runs on. Salt turns to a `saltern_spare_` link if a sync has left the real file half written.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import importlib.util
import io
import json
import logging
import os
import re
import sys
from typing import Any

from salt.exceptions import CommandExecutionError, SaltRenderError


class _Gate:
    """One for each time that Salt loads this file, as it does again after a sync."""

    def __init__(self) -> None:
        self.has_looked_for_new_code = self.has_warned = False

    def stand_in(self, data: Any, saltenv: str, sls: str, options: dict[str, Any]) -> Any:
        """The states that take the place of a refused SLS, or None."""
        try:
            return self.library(options).judge(globals(), saltenv, sls, options)
        except SaltRenderError:
            raise
        except CommandExecutionError as error:  # A probe has failed.
            return self.unchecked(data, saltenv, sls, str(error), {"any"})
        except Exception as error:
            if "rendered_sls" not in options:
                return None
            cause = (
                f"{type(error).__name__}: {error}. Run saltutil.sync_all, and see that "
                "extmod_whitelist and extmod_blacklist let all of _utils/saltern through"
            )
            return self.unchecked(data, saltenv, sls, cause, _plain_names())

    def library(self, options: dict[str, Any]) -> Any:
        _find_library(__opts__)
        if "rendered_sls" in options and not self.has_looked_for_new_code:
            # A highstate has just synced, in this process.
            importlib.import_module("saltern").forget_if_changed()
            self.has_looked_for_new_code = True
        return importlib.import_module("saltern.platforms.sls")

    def unchecked(self, data: Any, saltenv: str, sls: str, cause: str, names: set[str]) -> Any:
        """Let an SLS run if it has no header, or one with any of these names."""
        problem = f"Saltern's platform check cannot run: {cause}."
        if not self.has_warned:
            logging.getLogger(__name__).warning("%s", problem)
            self.has_warned = True
        text = data.getvalue() if isinstance(data, io.StringIO) else ""
        header = re.search(r"^[\ufeff \t{]*#[-# \t]*platforms?[ \t]*:([^#\n]*)", text.lower(), re.M)
        if not header or names.intersection(re.findall(r"[\w.-]+", header[1])):
            return None
        comment = f"SLS {sls!r} declares platforms, but {problem}"
        failure = {"test.fail_without_changes": [{"name": comment}, {"comment": comment}]}
        return {f"failure_unchecked_platform:{saltenv}:{sls}": failure}


def _find_library(opts: Any) -> None:
    opts = opts.get("__master_opts__", opts)  # salt-ssh gives a renderer the target's options.
    # Salt leaves out the folders that did not exist when this process started.
    folders = [*opts["utils_dirs"], os.path.join(opts["extension_modules"], "utils")]
    sys.path.extend(folder for folder in folders if folder not in sys.path)


def _on_load(opts: Any) -> None:
    """A pillar compile or a state run loads this file before it begins."""
    _find_library(opts)
    # The grains have done this, unless they were cached or this process only compiles pillar.
    with contextlib.suppress(Exception):
        importlib.import_module("saltern.runs.speed_ups").install(opts)
    if "minion_id" in opts and opts.get("__role") != "minion":
        try:
            importlib.import_module("saltern.pillar.guards.whole_compile").install()
        except Exception as error:
            logging.getLogger(__name__).error("Saltern cannot guard pillar compiles: %r", error)


def _plain_names() -> set[str]:
    """What this minion is, as far as its grains tell without the library."""
    platform = str(__grains__.get("platform") or __grains__.get("kernel")).lower()
    if platform in ("vcenter", "datacenter", "cluster", "esxi", "vm"):
        return {"any", platform, "vsphere"}
    groups = ["unix", str(__grains__.get("os_family")).lower()] if platform == "linux" else []
    return {"any", platform, *groups}


def _install(module: dict[str, Any], name: str) -> None:
    spec: Any = importlib.util.find_spec(f"salt.renderers.{name}")
    if spec is None:
        raise ImportError(f"This release of Salt has no {name} renderer")
    module.update(__virtualname__=name, __virtual__=lambda: module["__virtualname__"])
    # Running Salt's source in these globals is what its loader would have done.
    exec(spec.loader.get_code(spec.name), module)
    stock, gate = module["render"], _Gate()

    @functools.wraps(stock)
    def render(*args: Any, **options: Any) -> Any:
        # Salt passes the data, the environment and the name of the SLS, which a top file lacks.
        is_sls = len(args) == 3 and (args[2] or "rendered_sls" in options)
        states = gate.stand_in(args[0], args[1], args[2], options) if is_sls else None
        if states is None:
            return stock(*args, **options)
        is_template = name in ("jinja", "mako")  # The next stage expects text.
        return io.StringIO(json.dumps(states, ensure_ascii=False)) if is_template else states

    module.update(render=render, __init__=_on_load)


_install(globals(), __name__.rpartition(".")[2].replace("saltern_spare_", ""))
