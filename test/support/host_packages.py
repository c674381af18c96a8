"""Signed stand-ins for Salt's DEB and RPM repositories.

Which package holds which file, the owners, the units and what the scripts do are as in the `pkg/`
folder of Salt 3006.29 and 3008.4, which agree. Every version runs the Salt of `host_onedir`, so the
scripts neither compile that folder nor change the owner of more than its top.
"""

import importlib.metadata
import tempfile
from pathlib import Path

from support import write_tree
from support.host_image import cached, run
from support.host_onedir import MAJOR, ONEDIR, PYTHON, VERSION, write_wheel
from support.signing import Signer

OLDER, NEWER = f"{MAJOR}.0", f"{int(MAJOR) + 1}.0"

UNIT = "[Unit]\nAfter=network.target {}\n[Service]\n{}\n[Install]\nWantedBy=multi-user.target\n"
NOTIFY = "Type=notify\nNotifyAccess=all\nExecStart=/usr/bin/"
UNITS = {
    "master": UNIT.format("", f"{NOTIFY}salt-master"),
    # Older releases have KillMode=process, which spares what a job has left running.
    "minion": UNIT.format("salt-master.service", f"{NOTIFY}salt-minion\nKillMode=mixed"),
    "api": UNIT.format("", f"{NOTIFY}salt-api\nTimeoutStopSec=3"),
    "syndic": UNIT.format("\nPartOf=salt-master.service", f"{NOTIFY}salt-syndic"),
}
PROXY_UNIT = UNIT.format(
    "", "ExecStart=/usr/bin/salt-proxy --proxyid=%i\nRestart=on-failure\nRestartSec=5s"
)
CONFIG = {"master": {"master": "user: salt\n"}, "minion": {"minion": "#\n", "proxy": "#\n"}}
CONFIG["ssh"] = {"roster": "#\n"}
MASTER_COMMANDS = "salt salt-cp salt-key salt-master salt-run"
COMMON_FOLDERS = "/etc/salt /var/cache/salt /var/log/salt /var/run/salt"
MASTER_FOLDERS = (
    "/etc/salt/pki/master /etc/salt/pki/master/minions /etc/salt/pki/master/minions_pre "
    "/var/cache/salt/master /var/run/salt/master"
)
ADD_USER = (
    "getent passwd salt >/dev/null || "
    f"/usr/sbin/useradd --system --user-group --home-dir /{ONEDIR} --shell /sbin/nologin salt"
)
LOGS = "/var/log/salt/master /var/log/salt/key"
HAND_OVER = (
    f"touch {LOGS}; chown -R salt:salt /etc/salt/master.d {MASTER_FOLDERS} {LOGS}; "
    f"chown salt:salt /{ONEDIR}"
)
# A new minion's folders go to `salt`. An upgrade gives them to the running minion's user.
DEB_MINION_OWNER = """
owner=salt
if [ -n "$2" ] && [ -f /run/salt-minion.pid ]; then owner=$(stat -c %U /run/salt-minion.pid); fi
for folder in /etc/salt/minion.d /etc/salt/pki/minion /var/cache/salt/minion /run/salt/minion; do
    if [ -e $folder ]; then chown -R $owner: $folder; fi
done
"""
# debhelper's part: a DEB starts its daemon at once, and restarts it after an upgrade.
DEB_START = """
systemctl daemon-reload
if [ -z "$2" ]; then deb-systemd-helper enable {0}.service; fi
deb-systemd-invoke restart {0}.service
"""
DEBS = {
    "common": {
        "commands": "salt-call salt-pip",
        "folders": COMMON_FOLDERS,
        "preinst": ADD_USER,
        "postinst": "ldconfig",
    },
    "master": {
        "commands": MASTER_COMMANDS,
        "folders": f"/etc/salt/master.d {MASTER_FOLDERS}",
        "postinst": f'[ -n "$2" ] || {{ {HAND_OVER}; }}' + DEB_START.format("salt-master"),
    },
    "minion": {
        "commands": "salt-minion salt-proxy",
        "folders": "/etc/salt/minion.d /etc/salt/proxy.d",
        "postinst": DEB_MINION_OWNER + DEB_START.format("salt-minion"),
    },
}
# These have no RPM here.
MORE_DEBS = {
    name: {
        "commands": f"salt-{name}",
        "folders": "",
        "postinst": f"install -m 640 -o salt -g salt /dev/null /var/log/salt/{name}"
        + DEB_START.format(f"salt-{name}"),
    }
    for name in ("api", "syndic")
} | {"ssh": {"commands": "salt-ssh", "folders": ""}}


def _each(prefix, paths):
    return "\n".join(prefix + path for path in paths.split())


# An RPM starts nothing, keeps its config from all but root, and leaves salt-call to the minion.
SPEC = f"""
Name: salt
Version: %release_of_salt
Release: 0
Summary: A stand-in, for tests
License: none
AutoReqProv: no
%description
%package master
Summary: A stand-in, for tests
Requires: salt = %version-%release
%description master
%package minion
Summary: A stand-in, for tests
Requires: salt = %version-%release
%description minion

%install
cp -a %tree/. %buildroot

%files
/{ONEDIR}
/etc/ld.so.conf.d/zz-salt.conf
/usr/bin/salt-pip
{_each("%dir ", COMMON_FOLDERS)}
%dir /etc/salt/pki
%pre
{ADD_USER}
%post
/sbin/ldconfig

%files master
{_each("/usr/bin/", MASTER_COMMANDS)}
/usr/lib/systemd/system/salt-master.service
%config(noreplace) %attr(0640, root, root) /etc/salt/master
%dir /etc/salt/master.d
{_each("%dir %attr(0750, salt, salt) ", MASTER_FOLDERS)}
%post master
if [ $1 = 1 ]; then systemctl preset salt-master; else systemctl try-restart salt-master; fi || :
%postun master
systemctl daemon-reload; [ $1 = 0 ] || systemctl try-restart salt-master || :
%posttrans master
if [ $1 = 1 ]; then {HAND_OVER}; fi

%files minion
/usr/bin/salt-call
/usr/bin/salt-minion
/usr/bin/salt-proxy
/usr/lib/systemd/system/salt-minion.service
/usr/lib/systemd/system/salt-proxy@.service
{_each("%config(noreplace) %attr(0640, root, root) ", "/etc/salt/minion /etc/salt/proxy")}
%dir /etc/salt/minion.d
%dir %attr(0700, root, root) /etc/salt/pki/minion
%dir %attr(0750, root, root) /var/cache/salt/minion
%pre minion
if [ $1 -gt 1 ] && systemctl -q is-active salt-minion; then
    touch /run/salt-minion-ran; systemctl stop salt-minion
fi
%post minion
[ $1 -gt 1 ] || systemctl preset salt-minion || :
%postun minion
systemctl daemon-reload; [ $1 = 0 ] || systemctl try-restart salt-minion || :
%posttrans minion
chown salt:salt /{ONEDIR}
if rm /run/salt-minion-ran 2>/dev/null; then systemctl start salt-minion; fi || :
"""
# What the states ask of the distribution. The host has their programs already.
DISTRIBUTION = {"bash": "Provides: /bin/sh", "git": "", "openssh-clients": ""}
EMPTY_SPEC = "Name: {}\nVersion: 1\nRelease: 1\nSummary: -\nLicense: -\n{}\n%description\n%files\n"


def repository():
    """A folder to serve: deb/, rpm/, baseos/, pyvmomi in wheels/, key.asc and its fingerprint."""
    pyvmomi = importlib.metadata.version("pyvmomi")
    recipe = f"{Path(__file__).read_text()} {PYTHON} {VERSION} {pyvmomi}"
    return cached(f"repository{MAJOR}", recipe, _build)


def _build(folder):
    with Signer() as signer, tempfile.TemporaryDirectory(dir=folder) as scratch:
        _debs(folder / "deb", Path(scratch, "deb"), signer)
        _rpms(folder, Path(scratch, "rpm"), signer)
        write_tree(folder, {"key.asc": signer.key, "fingerprint": signer.fingerprint})
    write_wheel("pyvmomi", folder / "wheels")


def _lay_out(root, part, commands, folders):
    """The files of one package, which are the same in both families."""
    for folder in "/usr/bin", *folders.split():
        (root / folder[1:]).mkdir(parents=True, exist_ok=True)
    for command in commands.split():
        (root / "usr/bin" / command).symlink_to(f"/{ONEDIR}/{command}")
    if part == "minion":
        write_tree(root, {"usr/lib/systemd/system/salt-proxy@.service": PROXY_UNIT})
    if part in UNITS:
        write_tree(root, {f"usr/lib/systemd/system/salt-{part}.service": UNITS[part]})
    if part != "common":
        write_tree(root / "etc/salt", CONFIG.get(part, {}))
        return
    write_tree(root, {"etc/ld.so.conf.d/zz-salt.conf": f"/{ONEDIR}/lib\n"})
    (root / ONEDIR / "bin").mkdir(parents=True)
    (root / ONEDIR / "bin/python3").symlink_to(PYTHON)
    for entry in importlib.metadata.distribution("salt").entry_points:
        if entry.group == "console_scripts":
            (root / ONEDIR / entry.name).write_text(
                f"#!/{ONEDIR}/bin/python3\nimport sys\nfrom {entry.module} import {entry.attr}\n"
                f"if __name__ == '__main__':\n    sys.exit({entry.attr}())\n"
            )
            (root / ONEDIR / entry.name).chmod(0o755)


def _debs(folder, scratch, signer):
    (folder / "pool").mkdir(parents=True)
    for part, package in (DEBS | MORE_DEBS).items():
        root = scratch / part
        _lay_out(root, part, package["commands"], package["folders"])
        conffiles = "".join(f"/etc/salt/{name}\n" for name in CONFIG.get(part, ()))
        write_tree(root, {"DEBIAN/conffiles": conffiles})
        for script in {"preinst", "postinst"} & package.keys():
            (root / "DEBIAN" / script).write_text(f"#!/bin/sh -e\n{package[script]}\n")
            (root / "DEBIAN" / script).chmod(0o755)
        for version in OLDER, VERSION, NEWER:
            needs = "passwd" if part == "common" else f"salt-common (= {version})"
            (root / "DEBIAN/control").write_text(
                f"Package: salt-{part}\nVersion: {version}\nArchitecture: all\nDepends: {needs}\n"
                "Maintainer: Saltern\nDescription: A stand-in, for tests\n"
            )
            run("dpkg-deb", "--root-owner-group", "-Znone", "--build", root, folder / "pool")
    architecture = run("dpkg", "--print-architecture").strip()
    index = run("apt-ftparchive", "packages", "pool", cwd=folder)
    write_tree(folder, {f"dists/stable/main/binary-{architecture}/Packages": index})
    fields = {"Suite": "stable", "Components": "main", "Architectures": architecture}
    options = [f"-oAPT::FTPArchive::Release::{key}={value}" for key, value in fields.items()]
    release = run("apt-ftparchive", *options, "release", "dists/stable", cwd=folder)
    write_tree(folder, {"dists/stable/InRelease": signer.sign(release)})


def _rpms(folder, scratch, signer):
    tree = scratch / "tree"
    for part, package in DEBS.items():
        _lay_out(tree, part, package["commands"], package["folders"])
    for private in "etc/salt/pki/minion", "var/cache/salt/minion":
        (tree / private).mkdir()

    def build(repository, spec, **macros):
        (scratch / "spec").write_text(spec)
        macros |= {"_topdir": scratch, "_rpmdir": folder / repository, "__os_install_post": "true"}
        macros |= {"_dbpath": scratch / "db"}
        flags = [f"--define={name} {value}" for name, value in macros.items()]
        run("rpmbuild", "-bb", *flags, scratch / "spec")

    for version in OLDER, VERSION, NEWER:
        build("rpm", SPEC, release_of_salt=version, tree=tree)
    for name, provides in DISTRIBUTION.items():
        build("baseos", EMPTY_SPEC.format(name, provides))
    signer.sign_rpms(folder.glob("rpm/*/*.rpm"))
    for repository in "rpm", "baseos":
        run("createrepo_c", folder / repository)
