"""Throwaway OpenPGP keys."""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path


class Signer:
    """A new key: `key` is its public half. It signs until the `with` block ends."""

    def __enter__(self):
        self._home = tempfile.TemporaryDirectory(prefix="gpg", ignore_cleanup_errors=True)
        self._gpg("--passphrase=", "--quick-generate-key", "Test", "rsa2048", "sign", "never")
        self.fingerprint = re.search(r"fpr:+(\w+)", self._gpg("--with-colons", "--list-keys"))[1]
        self.key = self._gpg("--armor", "--export")
        return self

    def __exit__(self, *_):
        subprocess.run(["gpgconf", "--homedir", self._home.name, "--kill", "gpg-agent"], check=True)
        self._home.cleanup()

    def sign(self, text):
        return self._gpg("--clearsign", stdin=text)

    def sign_rpms(self, paths):
        macros = {"__gpg": shutil.which("gpg"), "_gpg_path": self._home.name, "_gpg_name": "Test"}
        flags = [f"--define={name} {value}" for name, value in macros.items()]
        subprocess.run(["rpmsign", *flags, "--addsign", *paths], capture_output=True, check=True)

    def _gpg(self, *args, stdin=""):
        command = ["gpg", "--homedir", self._home.name, "--batch", *args]
        return subprocess.run(
            command, input=stdin, capture_output=True, text=True, check=True
        ).stdout


class Keyring:
    """A key that decrypts, made and used by gpg alone."""

    def __init__(self, kind="future-default"):
        # The path of the agent's socket must be short.
        self._folder = tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True)
        self.home = Path(self._folder.name)
        self.gpg("--passphrase=", "--quick-gen-key", "master", kind, "default", "never")
        self.public = self.gpg("--armor", "--export").decode()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        subprocess.run(["gpgconf", "--homedir", self.home, "--kill", "gpg-agent"], check=True)
        self._folder.cleanup()

    def encrypt(self, secret):
        secret = secret.encode() if isinstance(secret, str) else secret
        return self.gpg("--armor", "--encrypt", "--recipient", "master", stdin=secret).decode()

    def decrypt(self, message):
        return self.gpg("--decrypt", stdin=message.encode())

    def gpg(self, *args, stdin=b""):
        command = ["gpg", "--homedir", self.home, "--batch", *args]
        return subprocess.run(command, input=stdin, capture_output=True, check=True).stdout
