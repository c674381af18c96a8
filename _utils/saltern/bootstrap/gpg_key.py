"""The master's key for the secrets in pillar, and its public half for the repository."""

from __future__ import annotations

import shutil
from pathlib import Path
from typing import Any

import salt.utils.user

from saltern.bootstrap import failure, outcome
from saltern.common import disk
from saltern.errors import SalternError
from saltern.secrets import gnupg

FIRST_NAME = "Salt master"


def present(
    home: Path, label: str | None, public: Path, user: str, *, test: bool
) -> dict[str, Any]:
    """Use the key with this label, or else the newest. Make one if need be, and delete none."""
    name = str(home)
    if not test and not (shutil.which("gpg") and shutil.which("gpg-agent")):
        return outcome(name, "There is no key for secrets, since GnuPG is not installed")
    try:
        changes = {"user": user} if _hand_over(home, user, test=test) else {}
        if not (fingerprint := _find(home, label)):
            if test:
                return outcome(name, "A key would be made", changes | {"key": "new"}, test=True)
            gnupg.generate(home, label or FIRST_NAME)
            fingerprint = changes["key"] = _find(home, label)
        text = gnupg.export(home, fingerprint)
        if not (public.exists() and public.read_text() == text):
            changes["public_key"] = str(public)
            if not test:
                public.parent.mkdir(mode=0o755, exist_ok=True)
                disk.write_atomically(public, text, 0o644)
    except (SalternError, OSError, LookupError) as error:
        return failure(name, f"Cannot keep a key for secrets in {home}: {error}")
    if not changes:
        return outcome(name, f"Secrets are encrypted for the key {fingerprint}")
    advice = f"Back up {home}. To encrypt secrets, copy the folder {public.parent} into your site"
    return outcome(name, advice, changes, test=test)


def _hand_over(home: Path, user: str, *, test: bool) -> bool:
    """Return whether the keyring was another user's, as it often is after a restore."""
    if not home.exists():
        if not test:
            home.mkdir(mode=0o700, parents=True)
            shutil.chown(home, user)
        return False
    if home.stat().st_uid == salt.utils.user.get_uid(user):
        return False
    if not test:
        gnupg.stop_agent(home)
        home.chmod(0o700)
        for path in (*home.rglob("*"), home):
            # The agent takes its sockets with it as it ends.
            if not path.name.startswith("S.") and (path == home or not path.is_symlink()):
                shutil.chown(path, user)
    return True


def _find(home: Path, label: str | None) -> str:
    keys = [key for key in gnupg.own_keys(home) if not label or label in key.names]
    return keys[-1].fingerprint if keys else ""
