"""What the `gpg` renderer does: Salt decrypts a message once, and this process remembers it.

Where there is no private key, a short text stands in for each secret.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import io
import os
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import salt.utils.path
from salt.exceptions import SaltRenderError
from salt.utils.stringutils import to_bytes, to_unicode

from saltern.common.options import option, unwrap
from saltern.pillar.errors import PillarError
from saltern.pillar.guards import ciphertext
from saltern.pillar.sources import files
from saltern.pillar.sources.cache import Cache
from saltern.pillar.tracing.trace import Key
from saltern.secrets import gnupg, openpgp, public_keys
from saltern.secrets.public_keys import PublicKey

_MESSAGE = re.compile(ciphertext.MESSAGE.pattern.encode(), re.DOTALL)

Reader = Callable[[bytes], bytes]

_secrets: Cache[bytes] = Cache(8)


def render(
    data: Any,
    salts_renderer: Callable[[bytes], str | bytes],
    module: Mapping[str, Any],
    options: Mapping[str, Any],
) -> Any:
    """The data with each message replaced, in place and just as Salt's renderer does it.

    `module` holds the globals of the loader module that asks.
    """
    reader = functools.cache(lambda: _reader(salts_renderer, module))
    translate = options.get("translate_newlines")

    def replaced(value: Any, key: Key) -> Any:
        if isinstance(value, (dict, list)):
            for name, child in value.items() if isinstance(value, dict) else enumerate(value):
                if not isinstance(child, str) or translate or ciphertext.BEGIN in child:
                    value[name] = replaced(child, (*key, name))
        if not isinstance(value, (str, bytes)):
            return value
        text = to_bytes(value).replace(rb"\n", b"\n") if translate else to_bytes(value)
        try:
            text, count = _MESSAGE.subn(lambda found: reader()(found[0]), text)
        except PillarError as error:
            raise ciphertext.undecrypted(key, error.cause) from None
        text = text.rstrip(b"\n") if count else text
        try:
            return to_unicode(text, None if key else options.get("encoding"))
        except UnicodeDecodeError:
            return text

    return replaced(data.getvalue() if isinstance(data, io.StringIO) else data, ())


def _reader(salts_renderer: Callable[[bytes], str | bytes], module: Mapping[str, Any]) -> Reader:
    opts = unwrap(module["__opts__"])
    if folder := option(opts, "public_keys"):
        return functools.partial(_stand_in, keys=ciphertext.keys_in(folder))
    keyring = _keyring(opts, module)

    def read(message: bytes) -> bytes:
        if (secret := _secrets.get((keyring, message))) is not None:
            return secret
        try:
            # Without the last byte, Salt would take the secret's own newlines off its end.
            secret = to_bytes(salts_renderer(message + b"."))[:-1]
            failure = None
        except SaltRenderError as error:
            secret, failure = message, error
        if not failure and secret != message.replace(rb"\n", b"\n"):
            return _secrets.put((keyring, message), secret, len(message) + len(secret))
        if option(opts, "stand_in_secrets"):
            return _secrets.put((keyring, message), _stand_in(message), len(message))
        if failure:
            is_missing = not salt.utils.path.which("gpg")
            raise PillarError("gpg is not installed" if is_missing else ciphertext.UNREADABLE)
        return secret

    return read


def _keyring(opts: Mapping[str, Any], module: Mapping[str, Any]) -> tuple[Any, ...]:
    """Salt's choice of a folder, and what changes when a private key leaves it."""
    # Loading `config.get` would cost as much as all the rest, so it is asked only if it may know.
    places = (unwrap(module.get(name)) or {} for name in ("__grains__", "__pillar__"))
    is_set = any("gpg_keydir" in place for place in places)
    ask = is_set and "config.get" in module["__salt__"]
    folder = module["__salt__"]["config.get"]("gpg_keydir") if ask else None
    usual = os.path.join(opts.get("config_dir") or os.path.dirname(opts["conf_file"]), "gpgkeys")
    folder, stamps = folder or opts.get("gpg_keydir", usual), []
    for name in (gnupg.PRIVATE, "secring.gpg"):
        with contextlib.suppress(OSError):
            stamps.append(files.stamp(Path(str(folder), name).stat()))
    return str(folder), bool(option(opts, "stand_in_secrets")), *stamps


def _stand_in(message: bytes, keys: Sequence[PublicKey] = ()) -> bytes:
    """Text that changes when the message does. It is a mapping, if a whole file was encrypted."""
    recipients, name = _about(message)
    if lacking := public_keys.left_out(keys, recipients):
        where = f"{public_keys.FOLDER}/{lacking[0]}"
        raise PillarError(f"it is not encrypted for {where}. Run `saltern secret rekey`")
    return name


@functools.lru_cache(maxsize=10_000)
def _about(message: bytes) -> tuple[frozenset[bytes], bytes]:
    try:
        text = message.decode()
        digest = hashlib.sha256(openpgp.unarmored(text)).hexdigest()
    except ValueError:
        raise PillarError("it is damaged") from None
    return openpgp.recipients(text), f"{{encrypted {digest[:12]}}}".encode()
