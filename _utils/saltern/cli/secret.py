"""Keep secrets in git, as GPG messages that the master decrypts. See docs/secrets.md."""

import argparse
import getpass
import json
import re
import sys
from pathlib import Path

from saltern.common import git
from saltern.errors import SalternError
from saltern.secrets import gnupg, public_keys
from saltern.secrets.public_keys import FOLDER, PublicKey
from saltern.secrets.rekey import rekey

MAX_BYTES = 2**20
# Saltern's own code, manual and tests speak of messages, and hold none.
_SITES_OWN = (":/", ":(top,exclude,glob)_*/**", ":/!docs", ":/!test")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")
    encrypt = actions.add_parser(
        "encrypt", help="read a value from standard input or a prompt, and print what to paste"
    )
    encrypt.add_argument(
        "--name",
        metavar="A:B",
        help="print YAML for this pillar key, in place of one line that fits after any key",
    )
    encrypt.set_defaults(action=_encrypt)
    move = actions.add_parser("rekey", help="encrypt each secret again, for today's public keys")
    move.add_argument(
        "paths", nargs="*", metavar="PATH", help="as git takes them; the default is the whole site"
    )
    move.add_argument(
        "--keydir",
        type=Path,
        default=Path("/etc/salt/gpgkeys"),
        metavar="DIR",
        help="a keyring that can read the secrets as they are (default: %(default)s)",
    )
    move.set_defaults(action=_rekey)
    for action in (encrypt, move):
        action.add_argument(
            "--to",
            type=Path,
            metavar="PATH",
            help=f"a public key or a folder, in place of {FOLDER}/",
        )


def run(args: argparse.Namespace) -> int:
    try:
        args.action(args, _keys(args.to))
    except BrokenPipeError:
        raise
    except OSError as error:
        raise SalternError(f"{error.filename}: {error.strerror}") from None
    return 0


def _keys(given: Path | None) -> list[PublicKey]:
    around = (folder / FOLDER for folder in (Path.cwd(), *Path.cwd().parents))
    # Not above the repository, where someone else may have put a folder of that name.
    top = next((one for one in around if one.with_name(".git").exists()), Path(FOLDER))
    if keys := public_keys.read(given or top):
        return keys
    raise SalternError(
        f"there is no public key in {given or top}. "
        f"Copy the folder /etc/salt/{FOLDER} from the master into your site, and commit it"
    )


def _encrypt(args: argparse.Namespace, keys: list[PublicKey]) -> None:
    lines = gnupg.encrypt(_value(), keys)
    if not args.name:
        print(json.dumps("\n".join(lines)))
        return
    names = args.name.split(":")
    for depth, name in enumerate(names):
        is_plain = re.fullmatch(r"(?!(?i:yes|no|on|off|true|false|null)$)[A-Za-z_][\w.-]*", name)
        print(f"{'  ' * depth}{name if is_plain else json.dumps(name)}:", end="")
        print(" |" if depth == len(names) - 1 else "")
    print(*(f"{'  ' * len(names)}{line}".rstrip() for line in lines), sep="\n")


def _value() -> bytes:
    if sys.stdin.isatty():
        try:
            value = getpass.getpass("Secret: ").encode()
            if value != getpass.getpass("Again: ").encode():
                raise SalternError("the two values differ")
        except EOFError:
            value = b""
    elif len(value := sys.stdin.buffer.read(MAX_BYTES + 1)) > MAX_BYTES:
        raise SalternError(f"a secret may have at most {MAX_BYTES >> 20} MiB")
    if not value.strip(b"\r\n"):
        raise SalternError("the value is empty, and Salt takes that for a failure to decrypt")
    # The line end that `echo` or an editor adds is no part of a password.
    line = re.fullmatch(rb"([^\r\n]*)\r?\n", value)
    return line[1] if line else value


def _rekey(args: argparse.Namespace, keys: list[PublicKey]) -> None:
    if not gnupg.own_keys(args.keydir):
        raise SalternError(
            f"{args.keydir} has no private key: run this on a master, or use --keydir"
        )
    listing = (
        "-C",
        str(Path.cwd()),
        "ls-files",
        "-z",
        "--cached",
        "--others",
        "--exclude-standard",
    )
    names = git.run(
        *listing, *(["--error-unmatch", "--", *args.paths] if args.paths else _SITES_OWN)
    )
    paths = (Path(name) for name in sorted(set(names.split("\0"))))
    changed = rekey((p for p in paths if p.is_file() and not p.is_symlink()), args.keydir, keys)
    for path, count in changed.items():
        print(f"{path}: {count}")
    names = ", ".join(key.path.name for key in keys)
    print(f"Every secret is now for {names}." if changed else f"No secret had to move to {names}.")
