"""What tests and benchmarks share."""

import sys
import textwrap
import time
from pathlib import Path

REPO = Path(__file__).resolve().parents[2]
# `bin/test` installs each peer into a folder of its own here, out of the loader's sight.
PEERS = Path(sys.prefix) / "peers"
# Every Python that a test starts has this on its path. A benchmark's do not.
STARTUP = Path(__file__).with_name("startup")


def write_tree(root, files):
    """Write {relative path: text or bytes} below the root, and return the root."""
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            content = textwrap.dedent(content).lstrip("\n").encode()
        path.write_bytes(content)
    return root


def eventually(probe, seconds=120, pause=0.25):
    """Return the probe's first true result, or fail when the time is up."""
    deadline = time.monotonic() + seconds
    while not (result := probe()):
        assert time.monotonic() < deadline, f"{probe} was still {result!r} after {seconds} s"
        time.sleep(pause)
    return result
