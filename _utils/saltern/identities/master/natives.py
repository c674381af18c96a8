"""The keys of native minions that were proven through their VM, and which VM holds which id.

A VM holds an id only for as long as the key that it published is the accepted one. So
`salt-key -d` frees an id, and a kill between the ledger and the key leaves nothing behind.
"""

import hashlib
import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from saltern.common import disk
from saltern.common.options import option
from saltern.compat import minions
from saltern.errors import SalternError
from saltern.identities.master import trust
from saltern.identities.master.keys import ACCEPTED, PENDING, REJECTED, KeyFiles

FORMAT = 1
# Plain text in a path, a glob and a list target, and short enough for a file's name.
ID = re.compile(r"(?=.{1,200}\Z)\w[\w-]*(\.\w[\w-]*)*", re.ASCII)
_HANDLE = re.compile(r"[ -~]{1,200}")
_DENIED = "minions_denied"
_LONGEST_KEY = 4096


class Natives(KeyFiles):
    def __init__(self, opts: Mapping[str, Any]) -> None:
        super().__init__(opts)
        self._path = self._pki / "native_minions.json"

    def held(self) -> dict[str, dict[str, str]]:
        """Each id with its `vm`, the `parent` that may release it, and its `key`'s digest."""
        entries = disk.read_record(self._path, FORMAT).get("minions", {})
        return {
            minion: entry
            for minion, entry in entries.items()
            if _digest(self._key(ACCEPTED, minion) or "") == entry["key"]
        }

    def by_vm(self, parent: str) -> dict[str, str]:
        """The ids of the VMs that this parent may know of."""
        entries = self.held().items()
        return {entry["vm"]: minion for minion, entry in entries if entry["parent"] in (parent, "")}

    def for_parent(self, parent: str, act: str, minion: str, vm: str, key: str | None) -> bool:
        """Like `settle`, within the bounds that the master has set for this parent."""
        _check_form(minion, vm)
        patterns = trust.native_patterns(self._opts).get(parent, [])
        if not any(fnmatchcase(minion, pattern) for pattern in patterns):
            raise SalternError(
                f"{parent} may not vouch for {minion}. Add a pattern for that id to the master's "
                f"pillar salt:master:identity_parents:{parent}:minions"
            )
        return self.settle(parent, act, minion, vm, key, limit=self._trusted[parent])

    def settle(
        self, parent: str, act: str, minion: str, vm: str, key: str | None, limit: int | None = None
    ) -> bool:
        """`check`, `accept` or `release` a VM's id. Return whether the VM has it afterwards.

        A check raises whatever an acceptance would. Without a `limit`, the caller is the master's
        own administrator.
        """
        _check_form(minion, vm)
        self._require_files()
        key = None if key is None else _public_key(key)
        with disk.locked(self._path.with_suffix(".lock")):
            held = self.held()
            is_tied = held.get(minion, {}).get("vm") == vm
            if act == "release":
                if is_tied and limit is not None and held[minion]["parent"] != parent:
                    raise SalternError(f"{parent} did not vouch for {minion}")
                if is_tied:
                    self._release(minion)
                return False
            if act not in ("check", "accept"):
                raise SalternError("act must be check, accept or release")
            # A key that was accepted by hand is not adopted: its parent could then release it.
            if (is_tied and act == "check") or (key and self._key(ACCEPTED, minion) == key):
                return True
            if objection := self._objection(held, minion, vm, key):
                raise SalternError(f"The master does not accept {minion}: {objection}")
            if limit is not None and sum(one["parent"] == parent for one in held.values()) >= limit:
                raise SalternError(f"{parent} has reached its limit of {limit} native minions")
            if act == "check" or key is None:
                return False
            held[minion] = {"vm": vm, "parent": parent, "key": _digest(key)}
            disk.write_record(self._path, FORMAT, {"minions": held})
            self._accept(minion, key)
        return True

    def _objection(
        self, held: Mapping[str, Mapping[str, str]], minion: str, vm: str, key: str | None
    ) -> str | None:
        if self._key(REJECTED, minion) is not None:
            return "its key is rejected"
        if self._key(ACCEPTED, minion) is not None:
            return "another key is accepted under this id. If that minion is gone, run salt-key -d"
        if minion == option(self._opts, "master_minion"):
            return "this is the id of the master's own minion"
        for parent in self._trusted:
            if f"{minion}.".startswith(f"{parent}."):
                return f"this id belongs to the parent {parent}"
        for other, entry in held.items():
            if entry["vm"] == vm or (key and entry["key"] == _digest(key)):
                return f"the VM, or its key, already has the id {other}"
        return None

    def _accept(self, minion: str, key: str) -> None:
        # Not beside the keys, where a draft would for a moment be a minion.
        draft = self._path.with_suffix(".key")
        draft.write_text(key)
        draft.replace(self._pki / ACCEPTED / minion)
        # Anyone can leave a pending key, so one that came first must not keep the VM out.
        (self._pki / PENDING / minion).unlink(missing_ok=True)
        if self._key(_DENIED, minion) == key:
            (self._pki / _DENIED / minion).unlink()
        self._announce("accept", [minion])

    def _release(self, minion: str) -> None:
        (self._pki / ACCEPTED / minion).unlink()
        disk.write_record(self._path, FORMAT, {"minions": self.held()})
        minions.forget(self._opts, {minion})
        self._announce("delete", [minion])


def _check_form(minion: object, vm: object) -> None:
    if not (isinstance(minion, str) and ID.fullmatch(minion)):
        raise SalternError("A minion's id has up to 200 letters, digits and '_-', parted by dots")
    if not (isinstance(vm, str) and _HANDLE.fullmatch(vm)):
        raise SalternError("vm must be the handle of a VM")


def _public_key(text: object) -> str:
    """The key as a minion sends it. A guest has written this text, so it may be anything."""
    try:
        key = serialization.load_pem_public_key(str(text)[:_LONGEST_KEY].encode())
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, rsa.RSAPublicKey) or key.key_size < 2048:
        raise SalternError("What the VM published is no RSA public key of 2048 bits or more")
    form = serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
    return key.public_bytes(*form).decode().strip()


def _digest(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()
