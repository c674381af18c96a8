"""The master's side: the keys of identities, and the ledger of which parent owns which.

A request carries no key. An identity gets a copy of its parent's, and a parent owns a key only
while its namespace, its ledger and the key's text all agree. The ledger gains an id before its
key is written and loses it after its key is deleted, so a kill at any point leaves no orphan.
"""

import contextlib
import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import salt.utils.event

from saltern.common import disk
from saltern.compat import minions
from saltern.errors import SalternError
from saltern.identities.master import trust
from saltern.identities.parent import roster

FORMAT = 1
ACCEPTED, PENDING, REJECTED = "minions", "minions_pre", "minions_rejected"


class KeyFiles:
    """The minions' keys on one master."""

    def __init__(self, opts: Mapping[str, Any]) -> None:
        self._opts = opts
        self._pki = Path(opts["cluster_pki_dir"] if opts.get("cluster_id") else opts["pki_dir"])
        self._trusted = trust.trusted(opts)

    def _announce(self, act: str, ids: Collection[str]) -> None:
        if not ids:
            return
        with salt.utils.event.get_master_event(self._opts, self._opts["sock_dir"], False) as bus:
            for one in ids:
                if not bus.fire_event({"result": True, "act": act, "id": one}, "salt/key"):
                    return  # The master is not running.

    def _key(self, state: str, minion_id: str) -> str | None:
        try:
            return (self._pki / state / minion_id).read_text(errors="replace").strip()
        except FileNotFoundError:
            return None

    def _require_files(self) -> None:
        if self._opts.get("keys.cache_driver", "localfs_key") != "localfs_key":
            raise SalternError("Saltern needs the master's keys in files (keys.cache_driver)")


class Keys(KeyFiles):
    """The identities' keys."""

    def __init__(self, opts: Mapping[str, Any]) -> None:
        super().__init__(opts)
        self._ledgers = self._pki / "identities"

    def sync(
        self, parent: str, ids: Sequence[str], remove: Sequence[str], grains: Mapping[str, Any]
    ) -> dict[str, Any]:
        """Accept and remove a parent's identities. Return those it owns, and those refused."""
        _require_supported(self._opts)
        self._require_files()
        if not all(isinstance(one, list) and {*map(type, one)} <= {str} for one in (ids, remove)):
            raise SalternError("ids and remove must be lists of ids")
        with self._locked():
            if objection := self._objection(parent):
                raise SalternError(f"{parent} may have no identities: {objection}")
            key = self._key(ACCEPTED, parent) or ""
            if self._ledger(parent)[0] not in ("", key):
                self._revoke(parent)
            owned = self._ledger(parent)[1]
            self._delete(owned & set(remove), key)
            owned -= set(remove)
            admitted, refused = self._admit(parent, ids, owned, key)
            owned |= set(admitted)
            disk.write_record(self._path(parent), FORMAT, {"key": key, "ids": sorted(owned)})
            added = [one for one in admitted if self._key(ACCEPTED, one) != key]
            # Grains come first, so that no target ever matches a key that has none.
            minions.store_grains(
                self._opts, {one: grains[one] for one in admitted if one in grains}
            )
            self._accept(added, key)
        return {"owned": sorted(owned), "accepted": added, "refused": refused}

    def prune(self) -> dict[str, list[str]]:
        """Revoke the identities of every parent that has lost its trust or its key."""
        if not self._ledgers.is_dir():
            return {}
        with self._locked():
            return {
                parent: self._revoke(parent)
                for parent in self._parents()
                if self._objection(parent) or self._ledger(parent)[0] != self._key(ACCEPTED, parent)
            }

    def owned(self) -> dict[str, list[str]]:
        """The identities of each parent."""
        return {parent: sorted(self._ledger(parent)[1]) for parent in self._parents()}

    def _objection(self, parent: str) -> str | None:
        if parent not in self._trusted:
            return "it is not in the master's saltern.identity_parents"
        if not self._key(ACCEPTED, parent):
            return "its key is not accepted"
        above = [other for other in self._parents() if parent.startswith(f"{other}.")]
        if any(parent in self._ledger(other)[1] for other in above):
            return "it is itself an identity"
        return None

    def _admit(
        self, parent: str, ids: Sequence[str], owned: set[str], key: str
    ) -> tuple[list[str], dict[str, str]]:
        admitted, refused = [], {}
        room = self._trusted[parent] - len(owned)
        for one in dict.fromkeys(ids):
            reason = self._reason_against(parent, one, key)
            if not reason and one not in owned:
                room -= 1
                if room < 0:
                    reason = f"{parent} has reached its limit of {self._trusted[parent]} identities"
                elif self._key(ACCEPTED, one) is not None:
                    reason, room = "another minion has this id", room + 1
            if reason:
                refused[one[:255]] = reason
            else:
                admitted.append(one)
        return admitted, refused

    def _reason_against(self, parent: str, minion_id: str, key: str) -> str | None:
        name = minion_id.removeprefix(f"{parent}.")
        if name == minion_id or len(name) > roster.MAX_NAME or not roster.NAME.fullmatch(name):
            return f"it is no safe id below {parent}"
        for other in self._trusted:
            if len(other) > len(parent) and f"{minion_id}.".startswith(f"{other}."):
                return f"it belongs to the parent {other}"
        if self._key(REJECTED, minion_id) is not None:
            return "its key is rejected"
        # A power cut can leave a key that was just written empty.
        if any(self._key(state, minion_id) not in (None, "", key) for state in (ACCEPTED, PENDING)):
            return "another minion has this id"
        return None

    def _accept(self, ids: Collection[str], key: str) -> None:
        draft = self._ledgers / ".key"
        for one in ids:
            draft.write_text(key)
            draft.replace(self._pki / ACCEPTED / one)
            (self._pki / PENDING / one).unlink(missing_ok=True)
        self._announce("accept", ids)

    def _delete(self, ids: Collection[str], key: str) -> list[str]:
        # Not Salt's `delete_key`, which has every minion authenticate again. A rejection is the
        # administrator's word, and stays.
        deleted = []
        for one in sorted(ids):
            for state in (PENDING, ACCEPTED):
                if self._key(state, one) in ("", key):
                    (self._pki / state / one).unlink(missing_ok=True)
                    deleted.append(one)
        minions.forget(self._opts, {one for one in ids if not self._key(ACCEPTED, one)})
        self._announce("delete", deleted)
        return deleted

    def _revoke(self, parent: str) -> list[str]:
        key, ids = self._ledger(parent)
        deleted = self._delete(ids, key)
        self._path(parent).unlink()
        return deleted

    def _parents(self) -> list[str]:
        return sorted(path.stem for path in self._ledgers.glob("[!.]*.json"))

    def _path(self, parent: str) -> Path:
        return self._ledgers / f"{parent}.json"

    def _ledger(self, parent: str) -> tuple[str, set[str]]:
        record = disk.read_record(self._path(parent), FORMAT)
        return record.get("key", ""), set(record.get("ids", ()))

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        os.makedirs(self._ledgers, mode=0o700, exist_ok=True)
        with disk.locked(self._ledgers / ".lock"):
            yield


def _require_supported(opts: Mapping[str, Any]) -> None:
    """Refuse a master on which identities would be accepted but never get a job."""
    if opts.get("zmq_filtering"):
        raise SalternError("With zmq_filtering the master sends identities no jobs. Turn it off.")
    if opts.get("transport", "zeromq") != "zeromq" and not opts.get("order_masters"):
        raise SalternError(
            f"With transport: {opts['transport']} the master sends identities no jobs. "
            "Set order_masters: True on the master, or use zeromq."
        )
