"""A Debian root with systemd and no Python, and a layer that makes it pass for Rocky Linux."""

import fcntl
import hashlib
import os
import platform
import shutil
import stat
import subprocess
from pathlib import Path

from support import REPO, write_tree

BUILD = (REPO / ".build").resolve() / "host"
INSTALLED = "systemd,systemd-sysv,dbus,git,procps,iproute2"
# The host has no network, so what it may want from Debian waits in a folder.
AVAILABLE = "ca-certificates curl gpg gpg-agent openssh-client openssh-server"
# No RedHat mirror is at hand. These are the real programs, in Debian's build.
REDHAT_PROGRAMS = "dnf rpm firewalld netbase curl gpg gpg-agent"
REDHAT_FILES = {
    "usr/lib/os-release": """
        NAME="Rocky Linux"
        PRETTY_NAME="Rocky Linux 9.4 (Blue Onyx)"
        ID="rocky"
        ID_LIKE="rhel centos fedora"
        VERSION_ID="9.4"
    """,
    "etc/dnf/dnf.conf": "[main]\ngpgcheck=1\nbest=True\nskip_if_unavailable=False\n",
    "etc/dnf/vars/releasever": "9\n",
    "etc/rpm/macros": "%_dbpath /var/lib/rpm\n",
    "etc/yum.repos.d/baseos.repo": """
        [baseos]
        name=BaseOS
        baseurl=http://127.0.0.1:8080/baseos
        gpgcheck=0
    """,
    "usr/lib/systemd/system-preset/99-default-disable.preset": "disable *\n",
}
NOT_ON_REDHAT = ["etc/debian_version", "usr/bin/apt-get", "usr/bin/dpkg", "usr/bin/dpkg-query"]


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


def system():
    """A folder with the root in debian/, and the layer in redhat/."""
    # This machine's release, since the hosts run this machine's Python.
    suite = platform.freedesktop_os_release()["VERSION_CODENAME"]
    return cached("system", suite + Path(__file__).read_text(), lambda root: _build(root, suite))


def _build(folder, suite):
    root, debs = folder / "debian", folder / "debs"
    download = (
        '--customize-hook=mkdir -p "{0}/partial" && APT_CONFIG=$MMDEBSTRAP_APT_CONFIG apt-get '
        '--yes --download-only -o Dir::Cache::Archives="{0}" install {1}'
    )
    run(
        "mmdebstrap",
        "--variant=apt",
        f"--include={INSTALLED}",
        "--dpkgopt=force-unsafe-io",
        *(f"--dpkgopt=path-exclude=/usr/share/{part}/*" for part in ("doc", "locale", "man")),
        download.format("$1/var/local/debian", AVAILABLE),
        download.format(debs, REDHAT_PROGRAMS),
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
    _redhat_layer(folder / "redhat", debs)


def _redhat_layer(layer, debs):
    for deb in debs.glob("*.deb"):
        run("dpkg-deb", "--extract", deb, layer)
    shutil.rmtree(debs)
    # In the root below, these are links into /usr, which a folder would hide.
    for folder in (layer / name for name in ("bin", "lib", "sbin")):
        if folder.exists():
            run("cp", "--archive", "--link", folder, layer / "usr")
            shutil.rmtree(folder)
    write_tree(layer, REDHAT_FILES)
    # firewalld's package would have made this link.
    policy = layer / "usr/share/polkit-1/actions/org.fedoraproject.FirewallD1.policy"
    policy.symlink_to("org.fedoraproject.FirewallD1.server.policy.choice")
    # To an overlay, the device 0:0 means that there is no such file.
    for name in NOT_ON_REDHAT:
        os.mknod(layer / name, stat.S_IFCHR)
