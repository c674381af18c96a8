"""Running gpg. A secret reaches it on standard input, and never in a file or as an argument."""

from __future__ import annotations

import os
import re
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from saltern.errors import SalternError
from saltern.secrets.public_keys import PublicKey

# Where gpg keeps the private keys, below its own folder.
PRIVATE = "private-keys-v1.d"
_NOBODY = 65534


class OwnKey(NamedTuple):
    fingerprint: str
    names: list[str]


def encrypt(secret: bytes, keys: Sequence[PublicKey]) -> list[str]:
    """The lines of a message for these keys. The user's own keyring and gpg.conf play no part."""
    with tempfile.TemporaryDirectory() as home:
        flags = ["--no-autostart", "--no-emit-version", "--armor", "--encrypt"]
        for number, key in enumerate(keys):
            (file := Path(home, f"{number}-{key.path.name}")).write_bytes(key.data)
            flags += ["--recipient-file", str(file)]
        return _gpg(Path(home), *flags, stdin=secret).decode().splitlines()


def decrypt(home: Path, message: bytes) -> bytes:
    return _gpg(home, "--skip-verify", "--decrypt", stdin=message)


def own_keys(home: Path) -> list[OwnKey]:
    """The keys for which this keyring can decrypt, the oldest first. It starts no agent."""
    if not (home / PRIVATE).is_dir():
        return []
    listing = _gpg(home, "--no-autostart", "--with-colons", "--with-keygrip", "--list-keys")
    found = []
    for key in re.split(r"(?m)^(?=pub:)", listing.decode(errors="replace"))[1:]:
        fingerprints, names, grips = (
            re.findall(rf"(?m)^{kind}(?::[^:]*){{8}}:([^:]*)", key)
            for kind in ("fpr", "uid", "grp")
        )
        if any((home / PRIVATE / f"{grip}.key").exists() for grip in grips):
            found.append(OwnKey(fingerprints[0], names))
    return found


def generate(home: Path, name: str) -> None:
    """Make a key without a passphrase or an end date: a master could cope with neither."""
    try:
        _gpg(home, "--passphrase=", "--quick-gen-key", "--", name, "future-default", "-", "never")
    finally:
        stop_agent(home)


def export(home: Path, fingerprint: str) -> str:
    return _gpg(home, "--no-autostart", "--armor", "--export", fingerprint).decode()


def stop_agent(home: Path) -> None:
    """gpg leaves its agent running, and starts another when it needs one."""
    _run("gpgconf", home, "--kill", "gpg-agent")


def _gpg(home: Path, *flags: str, stdin: bytes = b"") -> bytes:
    return _run("gpg", home, "--batch", "--quiet", *flags, stdin=stdin)


def _run(program: str, home: Path, *flags: str, stdin: bytes = b"") -> bytes:
    # Root would leave files and an agent of its own in a keyring that is the master's.
    owner, user = home.stat().st_uid, dict[str, Any]()
    if owner != 0 and os.geteuid() == 0:
        user = {"user": owner, "group": _NOBODY, "extra_groups": []}
    command = [program, "--homedir", str(home.absolute()), *flags]
    try:
        done = subprocess.run(command, input=stdin, capture_output=True, cwd="/", **user)
    except FileNotFoundError:
        raise SalternError(f"{program} is not installed") from None
    if done.returncode:
        said = " ".join(done.stderr.decode(errors="replace").split())
        raise SalternError(said or f"{program} exited {done.returncode}")
    return done.stdout
