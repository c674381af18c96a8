"""Runs as each Python of the tests starts, and spares it work that no test is about."""

import atexit
import gc
import os
import sys
import time

# A short process that imports Salt spends a third of its time on searching Salt's modules for
# garbage: as they load, in every fork, and again at exit.
gc.set_threshold(200_000)
os.register_at_fork(after_in_child=gc.freeze)
atexit.register(gc.freeze)


def _trust_primes():
    """Each of Salt's jobs loads its own RSA key, and OpenSSL would test its primes each time."""
    from functools import partial

    from cryptography.hazmat.primitives import serialization

    load = serialization.load_pem_private_key
    serialization.load_pem_private_key = partial(load, unsafe_skip_rsa_key_validation=True)


def _poll_less():
    """`salt` looks for returns a hundred times a second, which takes a tenth of a core."""

    def sleep(seconds, sleep=time.sleep):
        sleep(max(seconds, 0.1) if os.path.basename(sys.argv[0]) == "salt" else seconds)

    time.sleep = sleep


class _BeforeImport:
    @staticmethod
    def find_spec(name, *_):
        if name == "salt.crypt":
            _trust_primes()
        elif name == "salt.cli.salt":
            _poll_less()


sys.meta_path.insert(0, _BeforeImport)

_argv = getattr(sys, "orig_argv", [])[1:] or [""]
_is_command = os.path.basename(_argv[0]) in ("salt", "salt-call", "salt-key", "salt-run")
_is_isolated_call = _argv[:2] == ["-B", "-c"]
if "TEST_SALT_FORKS" in os.environ and (_is_command or _is_isolated_call):
    __import__("salt_forks").hand_over(os.environ["TEST_SALT_FORKS"], _argv)
