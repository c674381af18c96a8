"""One minion's compile: what Salt hands to an external pillar."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping, MutableMapping
from typing import Any

from saltern.common import environments
from saltern.common.options import unwrap
from saltern.pillar.errors import PillarError
from saltern.pillar.guards import claims
from saltern.pillar.sources import cache
from saltern.pillar.tracing import trace


class Request:
    """The minion, the data of earlier pillars, and Salt's dunders.

    `salt` is only used when a template calls a function. `context` is the loader's
    `__context__`, which all external pillars of one compile share.
    """

    def __init__(
        self,
        minion_id: str,
        pillar: dict[str, Any],
        opts: Mapping[str, Any],
        grains: Mapping[str, Any],
        salt: Any = None,
        context: MutableMapping[str, Any] | None = None,
    ) -> None:
        self.minion_id = minion_id
        self.pillar = pillar
        self.opts: Mapping[str, Any] = unwrap(opts)
        self.grains: Mapping[str, Any] = unwrap(grains)
        self.salt = unwrap(salt)
        self.context: MutableMapping[str, Any] = {} if context is None else unwrap(context)
        self.trace = trace.current()
        # On a master, ordinary pillar may already have passed claims on.
        known = claims.current()
        if known is None or known.minion_id != str(minion_id):
            known = claims.Claims(minion_id, self.grains, self.opts)
        self.claims = known
        cache.begin_compile()

    @property
    def environment(self) -> str:
        """The validated `pillarenv`, or `base`."""
        return environments.of_pillar(self.opts)

    def loading(
        self, file: str, why: str, detail: str = "", line: int | None = None
    ) -> contextlib.AbstractContextManager[None]:
        """A block in which the file is being loaded, for the trace if there is one."""
        if self.trace:
            return self.trace.loading(file, why, detail, line)
        return contextlib.nullcontext()

    def resolve(self, path: str, environment: str | None = None) -> str:
        """Replace `__env__` in a configured path, following the environment's link.

        The link is read once per compile, so a deploy meanwhile cannot mix two commits.
        """
        before, placeholder, after = path.partition(environments.PLACEHOLDER)
        if not placeholder:
            return path
        name = environments.validate(environment) if environment else self.environment
        suffix, slash, rest = after.replace(placeholder, name).partition("/")
        link = before + name + suffix
        pinned = self.context.setdefault("saltern.checkouts", {})
        if link not in pinned:
            parts = name.split("/")
            # `base/examples` must not pass for an environment by reaching into base's checkout.
            parents = (before + "/".join(parts[:end]) for end in range(1, len(parts)))
            if not os.path.exists(link) or any(map(os.path.islink, parents)):
                raise PillarError(f"unknown pillar environment {name!r}: there is no {link}")
            # Without a slash it names a file, whose folder must stay the one configured.
            pinned[link] = os.path.realpath(link) if slash or os.path.isdir(link) else link
        return pinned[link] + slash + rest
