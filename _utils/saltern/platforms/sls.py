"""The check that the renderers make before they render a state SLS."""

from __future__ import annotations

import logging
from typing import Any

from salt.exceptions import SaltRenderError

from saltern.common.options import unwrap
from saltern.compat import state_run
from saltern.errors import SalternError

from . import sync
from .header import HeaderError, read_header
from .rules import STATUS, DeclarationError, InvalidPlatform, Minion, Objection

log = logging.getLogger(__name__)


def judge(renderer: dict[str, Any], saltenv: str, sls: str, options: dict[str, Any]) -> Any:
    """Return the states that stand in for a refused SLS, or None to let the renderer go on.

    Every stage of a pipe asks, and all get the same answer. The renderers of one release may call
    this in the library of another, so it keeps its place and its arguments.
    """
    if options.get("tmplpath") == ":string:" or not state_run.is_state_sls(options):
        return None
    if "__master_opts__" in renderer["__opts__"]:  # Only salt-ssh sets it.
        from saltern.compat import ssh

        ssh.equip(unwrap(renderer["__salt__"]), unwrap(renderer["__pillar__"]))
    if failure := state_run.failure():
        # A render error stops the run. On another, the renderer refuses only a file with a header.
        is_restricted = Run(renderer).minion.has_restrictions()
        raise (SaltRenderError if is_restricted else SalternError)(failure)
    run = state_run.judge_of_this_run(options, lambda: Run(renderer))
    path, header = options.get("tmplpath"), None
    if not path or path in run.cleared:
        return None
    try:
        header = read_header(path)
        objection = run.minion.check_sls(sls, header.platforms if header else None)
    except HeaderError as error:
        raise SaltRenderError(str(error)) from None
    except DeclarationError as error:
        raise SaltRenderError(f"line {header.line}: {error}" if header else str(error)) from None
    if not run.refuses(objection):
        run.cleared.add(path)
        return None
    arguments = [{"name": sls}, {"comment": objection.message}, {"status": objection.status}]
    return {f"{objection.status}:{saltenv}:{sls}": {sync.refusing_state(run.opts): arguments}}


class Run:
    """Judges the SLS files and the functions of one state run."""

    def __init__(self, renderer: dict[str, Any]) -> None:
        # The loader's proxies mean something else in each loader.
        grains, self.opts, pillar = (
            unwrap(renderer[name]) for name in ("__grains__", "__opts__", "__pillar__")
        )
        self.minion = Minion(grains, self.opts, pillar)
        # The files, functions and warnings that need no second look.
        self.cleared: set[object] = set()
        self.warnings = [*sync.warnings(self.opts), *self.minion.misspelt_settings()]

    def refuses(self, objection: Objection | None) -> bool:
        """Whether this is a refusal. A warning is logged and shown instead, once in a run."""
        if objection and not objection.status and objection not in self.cleared:
            self.cleared.add(objection)
            self.warnings.append(objection.message)
            log.warning("%s", objection.message)
        return bool(objection and objection.status)

    def replace_state(self, name: str, function: Any) -> dict[str, Any] | None:
        """What to run in the place of a refused state function."""
        try:
            objection = self.minion.check_function("state", name, function)
        except DeclarationError as error:
            objection = Objection(f"{STATUS}: {error}", STATUS)
        if not (objection and self.refuses(objection)):
            return None
        message, status = objection
        state, fun = sync.refusing_state(self.opts).split(".")
        return {"state": state, "fun": fun, "comment": message, "status": status}

    def admit(self, name: str, function: Any) -> None:
        """Raise if the run may not call this execution function."""
        objection = self.minion.check_function("module", name, function)
        if objection and self.refuses(objection):
            raise InvalidPlatform(objection.message)
