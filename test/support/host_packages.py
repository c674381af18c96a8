"""A signed stand-in for Salt's package repository, made of the Salt that runs the tests.

Like the real packages, these create the user `salt`, give it the master's folders, and start each
daemon as they are installed. Every version runs the same Salt, that of `host_onedir`.
"""

import importlib.metadata
import tempfile
from pathlib import Path

from support import write_tree
from support.host_image import cached, run
from support.host_onedir import MAJOR, ONEDIR, PYTHON, VERSION, write_wheel
from support.signing import Signer

OLDER, NEWER = f"{MAJOR}.0", f"{int(MAJOR) + 1}.0"

COMMANDS = {
    "salt-common": ["salt-call", "salt-pip"],
    "salt-master": ["salt", "salt-cp", "salt-key", "salt-master", "salt-run"],
    "salt-minion": ["salt-minion", "salt-proxy"],
}
MASTER_FOLDERS = "/etc/salt/master.d /etc/salt/pki/master /var/cache/salt/master /run/salt/master"
UNIT = "[Unit]\nAfter={}\n[Service]\n{}\n[Install]\nWantedBy=multi-user.target\n"
NOTIFY = "Type=notify\nNotifyAccess=all\nExecStart=/usr/bin/"
START = """
systemctl daemon-reload
if [ -z "$2" ]; then deb-systemd-helper enable {0}.service; fi
deb-systemd-invoke restart {0}.service
"""
FILES = {
    "salt-common": {
        "DEBIAN/preinst": "#!/bin/sh -e\ngetent passwd salt >/dev/null ||\n"
        f"useradd --system --user-group --home-dir /{ONEDIR} --shell /usr/sbin/nologin salt\n",
        "DEBIAN/postinst": "#!/bin/sh -e\nldconfig\nmkdir -p /etc/salt /var/log/salt\n",
        "etc/ld.so.conf.d/zz-salt.conf": f"/{ONEDIR}/lib\n",
    },
    "salt-master": {
        "DEBIAN/conffiles": "/etc/salt/master\n",
        "DEBIAN/postinst": f"#!/bin/sh -e\nmkdir -p {MASTER_FOLDERS}\n"
        "touch /var/log/salt/master /var/log/salt/key\n"
        f"chown -R salt:salt {MASTER_FOLDERS} /var/log/salt/master /var/log/salt/key\n"
        + START.format("salt-master"),
        "etc/salt/master": "user: salt\n",
        "lib/systemd/system/salt-master.service": UNIT.format(
            "network.target", f"{NOTIFY}salt-master"
        ),
    },
    "salt-minion": {
        "DEBIAN/conffiles": "/etc/salt/minion\n",
        "DEBIAN/postinst": "#!/bin/sh -e\nmkdir -p /etc/salt/minion.d /etc/salt/proxy.d\n"
        + START.format("salt-minion"),
        "etc/salt/minion": "#master: salt\n",
        "lib/systemd/system/salt-minion.service": UNIT.format(
            "network.target salt-master.service", f"{NOTIFY}salt-minion\nKillMode=process"
        ),
        "lib/systemd/system/salt-proxy@.service": UNIT.format(
            "network.target",
            "ExecStart=/usr/bin/salt-proxy --proxyid=%i\nRestart=on-failure\nRestartSec=5s",
        ),
    },
}


def repository():
    """A folder to serve: the packages in deb/, pyvmomi in wheels/, key.asc and its fingerprint."""
    pyvmomi = importlib.metadata.version("pyvmomi")
    recipe = f"{Path(__file__).read_text()} {PYTHON} {VERSION} {pyvmomi}"
    return cached(f"packages{MAJOR}", recipe, _build)


def _build(folder):
    pool = folder / "deb/pool"
    pool.mkdir(parents=True)
    for name in COMMANDS:
        for version in OLDER, VERSION, NEWER:
            with tempfile.TemporaryDirectory(dir=folder) as root:
                _package(Path(root), name, version)
                run("dpkg-deb", "--root-owner-group", "-Znone", "--build", root, pool)
    _publish(folder)
    write_wheel("pyvmomi", folder / "wheels")


def _package(root, name, version):
    needs = "passwd" if name == "salt-common" else f"salt-common (= {version})"
    control = (
        f"Package: {name}\nVersion: {version}\nArchitecture: all\nDepends: {needs}\n"
        "Maintainer: Saltern\nDescription: A stand-in, for tests\n"
    )
    write_tree(root, {"DEBIAN/control": control})
    root.chmod(0o755)
    write_tree(root, FILES[name])
    for script in root.glob("DEBIAN/p*inst"):
        script.chmod(0o755)
    (root / "usr/bin").mkdir(parents=True)
    for command in COMMANDS[name]:
        (root / "usr/bin" / command).symlink_to(f"/{ONEDIR}/{command}")
    if name == "salt-common":
        _write_commands(root / ONEDIR)


def _write_commands(onedir):
    (onedir / "bin").mkdir(parents=True)
    (onedir / "bin/python3").symlink_to(PYTHON)
    for entry in importlib.metadata.distribution("salt").entry_points:
        if entry.group == "console_scripts":
            (onedir / entry.name).write_text(
                f"#!/{ONEDIR}/bin/python3\nimport sys\nfrom {entry.module} import {entry.attr}\n"
                f"if __name__ == '__main__':\n    sys.exit({entry.attr}())\n"
            )
            (onedir / entry.name).chmod(0o755)


def _publish(folder):
    deb, architecture = folder / "deb", run("dpkg", "--print-architecture").strip()
    index = run("apt-ftparchive", "packages", "pool", cwd=deb)
    write_tree(deb, {f"dists/stable/main/binary-{architecture}/Packages": index})
    fields = {"Suite": "stable", "Components": "main", "Architectures": architecture}
    options = [f"-oAPT::FTPArchive::Release::{key}={value}" for key, value in fields.items()]
    release = run("apt-ftparchive", *options, "release", "dists/stable", cwd=deb)
    with Signer() as signer:
        signed = {
            "deb/dists/stable/InRelease": signer.sign(release),
            "key.asc": signer.key,
            "fingerprint": signer.fingerprint,
        }
    write_tree(folder, signed)
