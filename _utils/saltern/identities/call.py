"""What a loader module can ask of the hub while it runs."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar

from saltern.errors import SalternError
from saltern.identities import control

Result = TypeVar("Result")


@dataclass
class Call:
    """One identity's part in a job."""

    id: str
    # The provider's handle. It is None only for the parent, which `current` never returns.
    handle: Any
    open_batch: Callable[[], Any]
    step_aside: Callable[[], AbstractContextManager[None]] = contextlib.nullcontext
    changed_inventory: bool = False

    @property
    def batch(self) -> Any:
        """The provider's object for the whole job, opened at its first use."""
        return self.open_batch()

    def blocking(self, work: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Result:
        """Run slow work while the job's other identities go on.

        Meanwhile Salt's dunders belong to the others, so the work must not touch them.
        """
        with self.step_aside():
            return work(*args, **kwargs)

    def inventory_changed(self) -> None:
        """Have ids and grains follow before this identity returns."""
        self.changed_inventory = True


RUNNING: ContextVar[Call | None] = ContextVar("saltern_identity_call", default=None)


def current() -> Call | None:
    """The running identity's call, or None on a parent or an ordinary minion."""
    call = RUNNING.get()
    return call if call and call.handle is not None else None


def inventory_changed(opts: Mapping[str, Any]) -> None:
    """Have ids and grains follow before the job returns, on whatever minion this runs."""
    if call := RUNNING.get():
        call.inventory_changed()
        return
    try:
        with contextlib.suppress(control.NoHub):
            control.ask(opts, "saltutil.refresh_grains")
    except SalternError as error:
        # The change stands even so.
        logging.getLogger(__name__).warning("Identities follow at the next discovery: %s", error)
