"""A Debian root with systemd, and with neither Salt nor Python."""

import fcntl
import hashlib
import platform
import shutil
import subprocess

from support import REPO, write_tree

BUILD = (REPO / ".build").resolve() / "host"
INSTALLED = "systemd,systemd-sysv,dbus,git,procps,iproute2"
# The host has no network, so what it may want from Debian waits in a folder.
AVAILABLE = "ca-certificates curl gpg openssh-client openssh-server"


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{command}\n{done.stdout}\n{done.stderr}"
    return done.stdout


def cached(name, recipe, build):
    """The folder that `build` fills. It is built again when the recipe's text changes."""
    folder = BUILD / f"{name}-{hashlib.sha256(recipe.encode()).hexdigest()[:12]}"
    BUILD.mkdir(parents=True, exist_ok=True)
    with (BUILD / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            draft = BUILD / f"{name}.draft"
            for old in [draft, *BUILD.glob(f"{name}-*")]:
                shutil.rmtree(old, ignore_errors=True)
            draft.mkdir()
            build(draft)
            draft.rename(folder)
    return folder


def image():
    # This machine's release, since the stand-in packages hold this machine's Python.
    suite = platform.freedesktop_os_release()["VERSION_CODENAME"]
    return cached("image", f"{suite} {INSTALLED} {AVAILABLE}", lambda root: _build(root, suite))


def _build(root, suite):
    download = (
        'mkdir -p "$1/var/local/debian/partial" && APT_CONFIG=$MMDEBSTRAP_APT_CONFIG apt-get --yes'
        f' --download-only -o Dir::Cache::Archives="$1/var/local/debian" install {AVAILABLE}'
    )
    run(
        "mmdebstrap",
        "--variant=apt",
        f"--include={INSTALLED}",
        "--dpkgopt=force-unsafe-io",
        *(f"--dpkgopt=path-exclude=/usr/share/{part}/*" for part in ("doc", "locale", "man")),
        f"--customize-hook={download}",
        suite,
        root,
        "http://deb.debian.org/debian",
    )
    index = run("apt-ftparchive", "packages", ".", cwd=root / "var/local/debian")
    write_tree(
        root,
        {
            "var/local/debian/Packages": index,
            "etc/apt/sources.list": "deb [trusted=yes] file:/var/local/debian ./\n",
            "etc/resolv.conf": "",
        },
    )
    # They would start apt at a moment of their own choosing.
    for timer in root.glob("etc/systemd/system/timers.target.wants/*"):
        timer.unlink()
