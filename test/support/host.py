"""Throwaway machines that boot systemd, on a network of their own that has only loopback."""

import contextlib
import os
import shlex
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import testinfra.backend.base
import testinfra.host

from support import STARTUP, eventually, write_tree
from support.host_image import BUILD, system
from support.host_onedir import ONEDIR, PYTHON, onedir
from support.host_packages import repository

MIRROR = "http://127.0.0.1:8080"
# Any other file in these folders sorts later, and wins.
PRESETS = {
    "etc/salt/master.d/00-test.conf": """
        interface: 127.0.0.1
        enable_fqdns_grains: false
        worker_threads: 2
    """,
    "etc/salt/minion.d/00-test.conf": """
        master: 127.0.0.1
        enable_fqdns_grains: false
        acceptance_wait_time: 2
        random_reauth_delay: 1
        recon_max: 1000
    """,
    "etc/salt/proxy.d/00-test.conf": "master: 127.0.0.1\nenable_fqdns_grains: false\n",
    "etc/ssh/sshd_config.d/test.conf": "ListenAddress 127.0.0.1\n",
    "etc/pip.conf": f"[global]\nno-index = true\nfind-links = {MIRROR}/wheels/\n",
    f"{ONEDIR}/lib/{PYTHON}/site-packages/sitecustomize.py": (
        STARTUP / "sitecustomize.py"
    ).read_text(),
}
# So that nothing outlives a test run that is killed.
TIED = ["setpriv", "--pdeathsig", "TERM"]
# Mounts made in this private namespace vanish with the process. The capability lets firewalld set
# its rules, which hold in the tests' network namespace alone.
BOOT = """
for cgroup in $CGROUPS; do echo $$ >"$cgroup/cgroup.procs"; done
mount -t tmpfs tmpfs memory
cp -a files memory/upper
mkdir memory/work
mount -t overlay overlay -o "lowerdir=$LAYERS,upperdir=memory/upper,workdir=memory/work" root
mount -t tmpfs tmpfs /run
exec systemd-nspawn --boot --quiet --directory=root --machine="$NAME" --register=no --keep-unit \
    --console=passive --link-journal=no --resolv-conf=off --timezone=off \
    --capability=CAP_NET_ADMIN
"""


class Network:
    """A network namespace with the stand-in repository in it. Leaving `with` ends its hosts."""

    def __enter__(self):
        served = repository()
        self.fingerprint = (served / "fingerprint").read_text()
        self._cleanup = contextlib.ExitStack()
        serve = 'ip link set lo up && exec "$0" -m http.server --bind 127.0.0.1 8080'
        server = subprocess.Popen(
            [*TIED, "unshare", "--net", "sh", "-c", serve, sys.executable],
            cwd=served,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        self._cleanup.callback(server.wait)
        self._cleanup.callback(server.kill)
        self.enter = ["nsenter", f"--net=/proc/{server.pid}/ns/net"]
        own, served_in = Path("/proc/self/ns/net"), Path(f"/proc/{server.pid}/ns/net")
        eventually(lambda: own.readlink() != served_in.readlink(), pause=0.05)
        eventually(lambda: subprocess.check_output([*self.enter, "ss", "-Hltn"]))
        return self

    def __exit__(self, *_):
        self._cleanup.close()

    def boot(self, name, files, family):
        """Start a machine with these files on it, and return it as a testinfra host."""
        folder = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(dir=BUILD)))
        for part in "files", "memory", "root":
            (folder / part).mkdir()
        names = {"etc/hostname": f"{name}\n", "etc/hosts": f"127.0.0.1 localhost {name}\n"}
        write_tree(folder / "files", PRESETS | names | files)
        cgroups = self._cleanup.enter_context(_cgroups(f"saltern-{folder.name}"))
        layers = dict.fromkeys(map(str, [onedir(), system() / family, system() / "debian"]))
        settings = {"CGROUPS": " ".join(cgroups), "LAYERS": ":".join(layers), "NAME": name}
        with (folder / "console").open("w") as console:
            nspawn = subprocess.Popen(
                [*TIED, *self.enter, "unshare", "--mount", "sh", "-ec", BOOT],
                cwd=folder,
                env=os.environ | settings,
                stdin=subprocess.DEVNULL,
                stdout=console,
                stderr=console,
            )
        self._cleanup.callback(_pull_the_plug, nspawn)

        def init():
            assert nspawn.poll() is None, (folder / "console").read_text()
            return next((pid for pid in _children(nspawn) if _command(pid) == "systemd"), None)

        backend = _Backend(name, eventually(init))
        eventually(lambda: backend.run("systemctl is-active multi-user.target").rc == 0)
        return testinfra.host.Host(backend)


class _Backend(testinfra.backend.base.BaseBackend):
    """Runs each command as a service of the host's systemd, which sshd's children also are."""

    NAME = "nspawn"

    def __init__(self, name, pid):
        super().__init__(name)
        self.pid = pid

    def run(self, command, *args, **_):
        enter = f"nsenter --target {self.pid} --all systemd-run --quiet --wait --pipe --collect"
        # systemd would expand a dollar sign in an argument, so the script travels as a variable.
        script = shlex.quote(f"SCRIPT={self.get_command(command, *args)}")
        return self.run_local(
            f"{enter} --uid=root --property=KillMode=process --setenv={script} "
            """sh -c 'eval "$$SCRIPT"'"""
        )


@contextlib.contextmanager
def _cgroups(name):
    """Two machines cannot share a control group, so each gets one below this process's own."""
    root, made = Path("/sys/fs/cgroup"), []
    unified = root if (root / "cgroup.procs").exists() else root / "unified"
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controller, path = line.split(":", 2)
        mount = {"": unified, "name=systemd": root / "systemd"}.get(controller)
        if mount and mount.exists():
            made.append(mount / path.lstrip("/") / name)
            made[-1].mkdir()
    try:
        yield [str(cgroup) for cgroup in made]
    finally:
        for cgroup in made:
            for folder, _, _ in os.walk(cgroup, topdown=False):
                with contextlib.suppress(OSError):
                    os.rmdir(folder)


def _children(process):
    return [child.pid for child in psutil.Process(process.pid).children()]


def _command(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/comm").read_text().strip()


def _pull_the_plug(nspawn):
    """When a machine's first process dies, the kernel ends all its others."""
    if nspawn.poll() is None:
        for pid in _children(nspawn):
            os.kill(pid, signal.SIGKILL)
    nspawn.wait()
