"""The master accepts the key of the minion on its own machine."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import salt.syspaths
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from saltern.bootstrap import failure, outcome
from saltern.common import config_files, disk

PEM = serialization.Encoding.PEM


def accepted(config_dir: Path, opts: Mapping[str, Any], *, test: bool) -> dict[str, Any]:
    """Accept this minion's key, making one first if it has never run. Replace no other key."""
    name, master = opts["id"], config_files.read(config_dir, "master")
    pki = Path(master.get("pki_dir") or Path(salt.syspaths.CONFIG_DIR, "pki", "master"))
    public, place = Path(opts["pki_dir"], "minion.pub"), pki / "minions" / name
    if place.exists():
        if public.exists() and place.read_text().split() == public.read_text().split():
            return outcome(name, "The key is accepted")
        return failure(name, f"Another key is accepted as {name}: delete it with salt-key -d")
    if not test:
        if not public.exists():
            _generate(public)
        for folder in (pki, place.parent):
            if not folder.exists():
                folder.mkdir(mode=0o700, parents=True)
                shutil.chown(folder, master["user"])
        disk.write_atomically(place, public.read_text(), 0o644)
        shutil.chown(place, master["user"])
        (pki / "minions_pre" / name).unlink(missing_ok=True)
    comment = f"The key {'would be' if test else 'is now'} accepted"
    return outcome(name, comment, {"accepted": name}, test=test)


def _generate(public: Path) -> None:
    """Salt's own key functions differ between its versions; the files do not."""
    private = public.with_suffix(".pem")
    public.parent.parent.mkdir(parents=True, exist_ok=True)
    public.parent.mkdir(mode=0o700, exist_ok=True)
    if not private.exists():
        text = rsa.generate_private_key(65537, 2048).private_bytes(
            PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
        )
        disk.write_atomically(private, text.decode(), 0o400)
    key = serialization.load_pem_private_key(private.read_bytes(), None).public_key()
    text = key.public_bytes(PEM, serialization.PublicFormat.SubjectPublicKeyInfo)
    disk.write_atomically(public, text.decode(), 0o644)
