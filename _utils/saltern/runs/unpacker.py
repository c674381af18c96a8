"""On a minion this text is `saltern/__init__.py`, followed by a call of `_load` with the library.

It is unpacked once, beside the folders that Salt syncs, where its bytecode outlives each sync.
"""

import contextlib
import os

# A daemon may still run an earlier library, and import more of it.
_KEPT = 5


def _load(digest: str, archive: bytes) -> None:
    synced = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
    folder = os.path.join(synced, "saltern_library", digest)
    if not os.path.exists(os.path.join(folder, "saltern", "__init__.py")):
        _unpack(archive, folder)
    __path__[:] = [os.path.join(folder, "saltern")]  # type: ignore[name-defined] # noqa: F821
    with open(os.path.join(folder, "saltern", "__init__.py"), "rb") as source:
        exec(compile(source.read(), source.name, "exec"), globals())


def _unpack(archive: bytes, folder: str) -> None:
    import base64
    import io
    import shutil
    import tempfile
    import zipfile

    parent = os.path.dirname(folder)
    os.makedirs(parent, mode=0o700, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=parent) as scratch:
        draft = os.path.join(scratch, "draft")
        zipfile.ZipFile(io.BytesIO(base64.b64decode(archive))).extractall(draft)
        if not os.path.exists(os.path.join(folder, "saltern", "__init__.py")):
            shutil.rmtree(folder, ignore_errors=True)
        # Another job may have been quicker.
        with contextlib.suppress(OSError):
            os.rename(draft, folder)
    with contextlib.suppress(OSError):
        for stale in sorted(os.scandir(parent), key=lambda entry: entry.stat().st_mtime)[:-_KEPT]:
            shutil.rmtree(stale.path)
