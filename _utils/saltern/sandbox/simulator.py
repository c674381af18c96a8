"""How to start a simulated vCenter, for the sandbox and the tests."""

import hashlib
import os
import shutil
import ssl
import subprocess
from pathlib import Path

from saltern.common import disk
from saltern.errors import SalternError
from saltern.vsphere.client.transport import fingerprint, with_colons

# The defaults in test/simulator/main.go. VMware's `vcsim` takes any login.
USER, PASSWORD = "salt", "tern-egg-7Qx4"
_GOPATH = Path("/usr/share/gocode")
_PACKAGES = "golang-go and golang-github-vmware-govmomi-dev"


def can_build(repo: Path) -> bool:
    parts = (repo / "test/simulator/main.go", _GOPATH / "src/github.com/vmware/govmomi/simulator")
    return bool(shutil.which("go")) and all(part.exists() for part in parts)


def build(repo: Path) -> Path:
    """Build test/simulator into .build, unless these very sources have been built."""
    source = repo / "test/simulator"
    key = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(source.glob("*.go"))))
    program = repo.resolve() / ".build" / f"simulator-{key.hexdigest()[:16]}"
    if program.exists():
        return program
    if not can_build(repo):
        raise SalternError(f"To build the vCenter simulator, install Debian's {_PACKAGES}")
    program.parent.mkdir(exist_ok=True)
    with disk.locked(program.parent / "simulator.lock"):
        if not program.exists():
            settings = {"GO111MODULE": "off", "CGO_ENABLED": "0", "GOFLAGS": ""}
            settings |= {"GOPATH": str(_GOPATH), "GOCACHE": str(program.parent / "go-cache")}
            partial = program.with_suffix(".partial")
            done = subprocess.run(
                ["go", "build", "-o", partial, "."],
                cwd=source,
                env=os.environ | settings,
                capture_output=True,
                text=True,
            )
            if done.returncode:
                raise SalternError(f"The vCenter simulator does not build:\n{done.stderr}")
            partial.replace(program)
    return program


def command(repo: Path, folder: Path, port: int, hosts: int) -> list[str]:
    """Our simulator with that many hosts, or else VMware's `vcsim`, which lacks many writes."""
    if can_build(repo):
        options = {"port": port, "folder": folder, "hosts": hosts}
        program = str(build(repo))
    elif found := shutil.which("vcsim"):
        options = {"l": f"127.0.0.1:{port}", "host": hosts, "standalone-host": 0}
        program = found
    else:
        raise SalternError(
            f"There is no vCenter simulator. Install Debian's {_PACKAGES}, or put `vcsim` "
            "from https://github.com/vmware/govmomi/releases on the PATH"
        )
    return [program, *(f"-{name}={value}" for name, value in options.items())]


def thumbprint(port: int) -> str | None:
    """The fingerprint of the simulator on this port of 127.0.0.1, or None until it serves."""
    try:
        certificate = ssl.get_server_certificate(("127.0.0.1", port), timeout=10)
    except OSError:
        return None
    return with_colons(fingerprint(ssl.PEM_cert_to_DER_cert(certificate)))
