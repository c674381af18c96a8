"""Salt's own package repository: its settings, and its signing key."""

import codecs
import re
import subprocess
import tempfile
from pathlib import Path

from saltern.errors import SalternError

_VERSION = re.compile(r"[0-9]{4}(\.[0-9]+(-[0-9]+)?)?")
_FINGERPRINT = re.compile(r"[0-9A-F]{40}|[0-9A-F]{64}")
# A login is left out: it would show in the file's diff, and so in the job's return.
_URL = re.compile(r"(https?://[^/@\s#]+|file://)(/[^\s#]*)?")


def version_pattern(version: object) -> str:
    """What apt and dnf match: every release of a major version, or one release."""
    if isinstance(version, float):
        raise SalternError("salt:version must be in quotes: YAML reads 3006.10 as 3006.1")
    if not _VERSION.fullmatch(str(version)):
        raise SalternError(f"salt:version must be like '3008' or '3008.4', not {version!r}")
    return str(version) if "." in str(version) else f"{version}.*"


def checked_url(url: object, setting: str) -> str:
    """The URL, if it can stand as one word in a package manager's config."""
    if not isinstance(url, str) or not _URL.fullmatch(url):
        raise SalternError(
            f"{setting} must be an http, https or file URL without spaces or a login"
        )
    return url


def fingerprints(setting: object) -> set[str]:
    """One fingerprint or a list of them, as gpg prints or as people copy them."""
    given = setting if isinstance(setting, list) else [setting]
    found = {"".join(str(text).split()).upper() for text in given}
    if not found or not all(_FINGERPRINT.fullmatch(text) for text in found):
        raise SalternError(f"a key's full fingerprint has 40 hex digits, unlike {setting!r}")
    return found


def holds_exactly(path: Path, wanted: set[str]) -> bool:
    """Whether the file holds these keys and no other."""
    with tempfile.TemporaryDirectory() as home:
        return path.is_file() and _import(home, path.read_bytes()) == wanted


def extract(download: bytes, wanted: set[str]) -> str:
    """The wanted keys alone, ASCII-armoured. Whatever came with them is not to be trusted."""
    with tempfile.TemporaryDirectory() as home:
        found = _import(home, download)
        if not wanted <= found:
            missing, others = ", ".join(sorted(wanted - found)), ", ".join(sorted(found))
            raise SalternError(f"no key has the fingerprint {missing}; found {others or 'no key'}")
        return _gpg(home, "--armor", "--export", *sorted(wanted))


def _import(home: str, keys: bytes) -> set[str]:
    """Return the fingerprints of the primary keys."""
    # No agent is wanted. The gpg 2.0 of Amazon Linux 2 starts none, and lacks the option.
    Path(home, "gpg.conf").write_text("ignore-invalid-option no-autostart\nno-autostart\n")
    _gpg(home, "--import", stdin=keys.removeprefix(codecs.BOM_UTF8))
    listing = _gpg(home, "--with-colons", "--fingerprint")
    return set(re.findall(r"^pub:.*\nfpr:+(\w+):", listing, re.MULTILINE))


def _gpg(home: str, *args: str, stdin: bytes = b"") -> str:
    # The exit code is not read: a failure leaves no key in the listing, and callers refuse that.
    command = ["gpg", "--homedir", home, "--batch", *args]
    try:
        return subprocess.run(command, input=stdin, capture_output=True).stdout.decode("latin-1")
    except FileNotFoundError:
        raise SalternError("gpg is not installed") from None
