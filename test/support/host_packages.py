"""A signed stand-in for Salt's package repository, made of the Salt that runs the tests.

Like the real packages, these put Salt and its own Python in /opt/saltstack/salt, create the user
`salt`, give it the master's folders, and start each daemon as they are installed.
"""

import importlib.metadata
import re
import shutil
import sys
import sysconfig
import tempfile
import zipfile
from pathlib import Path

from packaging.requirements import Requirement

from support import write_tree
from support.host_image import cached, run
from support.signing import Signer

VERSION = importlib.metadata.version("salt")
MAJOR = VERSION.partition(".")[0]
# Empty packages, which only a wrong pin would choose.
OLDER, NEWER = f"{MAJOR}.0", f"{int(MAJOR) + 1}.0"
ONEDIR = "opt/saltstack/salt"
PYTHON = f"python{sysconfig.get_python_version()}"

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
        # By this Salt knows that it runs from its packages, and salt-pip where to install.
        f"{ONEDIR}/lib/{PYTHON}/site-packages/onedir.pth": "import sys, pathlib; "
        "sys.RELENV = pathlib.Path(sys.prefix); "
        f"sys.path.insert(0, sys.prefix + '/extras-{sysconfig.get_python_version()}')\n",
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
    versions = sorted(f"{found.name} {found.version}" for found in _needed_by("salt", "pyvmomi"))
    recipe = f"{Path(__file__).read_text()} {sys.version} {versions}"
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
    _wheel("pyvmomi", folder / "wheels")


def _package(root, name, version):
    needs = "passwd" if name == "salt-common" else f"salt-common (= {version})"
    control = (
        f"Package: {name}\nVersion: {version}\nArchitecture: all\nDepends: {needs}\n"
        "Maintainer: Saltern\nDescription: A stand-in, for tests\n"
    )
    write_tree(root, {"DEBIAN/control": control})
    root.chmod(0o755)
    if version != VERSION:
        return
    write_tree(root, FILES[name])
    for script in root.glob("DEBIAN/p*inst"):
        script.chmod(0o755)
    (root / "usr/bin").mkdir(parents=True)
    for command in COMMANDS[name]:
        (root / "usr/bin" / command).symlink_to(f"/{ONEDIR}/{command}")
    if name == "salt-common":
        _copy_python(root / ONEDIR)
        _copy_salt(root / ONEDIR)
        _copy_shared_libraries(root / ONEDIR)


def _copy_python(onedir):
    (onedir / "bin").mkdir()
    shutil.copy2(sys.executable, onedir / "bin" / PYTHON)
    (onedir / "bin/python3").symlink_to(PYTHON)
    unwanted = shutil.ignore_patterns(
        "*-packages", "test", "config-3*", "idlelib", "*tkinter*", "EXTERNALLY-MANAGED", "*.opt-*"
    )
    library = onedir / "lib" / PYTHON
    shutil.copytree(sysconfig.get_path("stdlib"), library, ignore=unwanted, dirs_exist_ok=True)
    # Debian's own Python looks here instead.
    (library / "dist-packages").symlink_to("site-packages")


def _copy_salt(onedir):
    """Salt with what it requires and nothing else, so that a missing library shows."""
    for distribution in _needed_by("salt", "pip"):
        for file in _files(distribution):
            target = onedir / "lib" / PYTHON / "site-packages" / file
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(file.locate(), target)
    for entry in importlib.metadata.distribution("salt").entry_points:
        if entry.group == "console_scripts":
            (onedir / entry.name).write_text(
                f"#!/{ONEDIR}/bin/python3\nimport sys\nfrom {entry.module} import {entry.attr}\n"
                f"if __name__ == '__main__':\n    sys.exit({entry.attr}())\n"
            )
            (onedir / entry.name).chmod(0o755)


def _copy_shared_libraries(onedir):
    extensions = Path(sysconfig.get_path("stdlib"), "lib-dynload").glob("*.so")
    binaries = [sys.executable, *(path for path in extensions if "tkinter" not in path.name)]
    for name, path in set(re.findall(r"(\S+) => (/\S+)", run("ldd", *binaries))):
        if not re.match(r"lib(c|m|dl|rt|pthread|util)\.so", name):
            shutil.copy2(path, onedir / "lib" / name)


def _needed_by(*names):
    found, queue = {}, list(names)
    while queue:
        distribution = importlib.metadata.distribution(queue.pop())
        if found.setdefault(distribution.name, distribution) is distribution:
            for need in map(Requirement, distribution.requires or []):
                if not need.marker or need.marker.evaluate({"extra": ""}):
                    queue.append(need.name)
    return found.values()


def _files(distribution):
    return [
        file for file in distribution.files if ".." not in file.parts and file.locate().exists()
    ]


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


def _wheel(name, folder):
    distribution = importlib.metadata.distribution(name)
    folder.mkdir()
    with zipfile.ZipFile(folder / f"{name}-{distribution.version}-py3-none-any.whl", "w") as wheel:
        for file in _files(distribution):
            if file.suffix != ".pyc":
                wheel.write(file.locate(), str(file))
