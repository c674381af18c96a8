"""The grains that a stock proxy module reads from its device.

As on a proxy, they are read once and then on request. They are stored, so that a restart of the
hub need not connect to every device.
"""

import dataclasses
import json
from pathlib import Path
from typing import Any

from saltern.common import disk
from saltern.compat.versions import plain
from saltern.errors import SalternError
from saltern.identities.job.children import in_child
from saltern.identities.job.masking import Mask
from saltern.identities.job.synced_code import SyncedCode
from saltern.identities.parent.pool import Pool
from saltern.identities.parent.roster import safe
from saltern.identities.provider import Inventory, Member

FORMAT = 1
# These belong to the login, or change all the time.
_LEFT_OUT = ("optional_args", "uptime", "username")


class DeviceGrains:
    def __init__(self, code: SyncedCode) -> None:
        self._code = code
        self._path = Path(code.shared_opts["cachedir"], f"grains_{safe(code.entry.name)}.json")
        # Not the jobs' pool: every process in that may be waiting for this discovery.
        self._pool = Pool()
        self._stale: set[str | None] = set()
        try:
            self._known: dict[str, Any] = disk.read_record(self._path, FORMAT).get("devices", {})
        except SalternError:
            self._known = {}

    def read_again(self, handle: str | None) -> None:
        """At the next discovery."""
        self._stale.add(handle)

    async def add_to(self, inventory: Inventory) -> Inventory:
        """A device that does not answer keeps the grains that it had, and is noted as failed."""
        devices = [one for one in inventory.members if self._is_device(one)]
        if not devices:
            return inventory
        stale, self._stale = self._stale, set()
        wanted = [one for one in devices if one.handle in stale or _key(one) not in self._known]
        await self._pool.each(wanted, self._read, self._code.settings.max_processes)
        known = self._known = {_key(one): self._known[_key(one)] for one in devices}
        disk.write_record(self._path, FORMAT, {"devices": known})
        records = {one.handle: known[_key(one)] for one in devices}
        failed = {handle: one["error"] for handle, one in records.items() if one["error"]}
        self._stale.update(failed)
        members = [
            dataclasses.replace(one, grains=records[one.handle]["grains"] | one.grains)
            if one.handle in records
            else one
            for one in inventory.members
        ]
        return Inventory(members, inventory.grains, {**failed, **inventory.failed})

    def _is_device(self, member: Member) -> bool:
        stock = self._code.stock_modules(member.handle)
        return bool(stock and stock.proxytype)

    async def _read(self, member: Member) -> None:
        code, mask = self._code, Mask()
        record = self._known.setdefault(_key(member), {"grains": {}})

        def read() -> Any:
            # A name of its own, since a proxy module may keep files by its id.
            opts = {**code.shared_opts, "id": f"{code.opts['id']}.{safe(member.id)}"}
            grains = runtime.device_grains(opts, lambda: code.login(member.handle, mask))
            kept = {name: value for name, value in grains.items() if name not in _LEFT_OUT}
            return json.loads(json.dumps(mask(plain(kept)), default=str))

        try:
            runtime = code.stock_runtime(member.handle)
            grains = await in_child(read, ("connect_timeout", code.settings.connect_timeout), mask)
            record.update(grains=grains, error=None)
        except SalternError as error:
            record["error"] = str(error)


def _key(member: Member) -> str:
    return json.dumps([member.handle, member.grains], sort_keys=True, default=str)
