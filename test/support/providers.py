"""A minion with providers, and real database servers on loopback for it."""

import contextlib
import json
import os
import subprocess
import tempfile
from pathlib import Path
from unittest import mock

from support import PEERS, STARTUP, eventually, write_tree
from support.estate import free_port, listens

ADMIN, PASSWORD = "keeper", "k3y:of/the@d\\b'"


def start_parent(estate, name, engines, peers):
    """Start an ordinary minion with these engines. It alone can import these peers."""
    # After Salt's own dependencies, of which a peer may have brought other releases.
    folders = [str(PEERS / peer) for peer in peers]
    startup = (STARTUP / "sitecustomize.py").read_text()
    hook = {"sitecustomize.py": f"import sys; sys.path += {json.dumps(folders)}\n{startup}"}
    path = f"{write_tree(estate.root / 'peers', hook)}:{STARTUP}"
    with mock.patch.dict(os.environ, PYTHONPATH=path):
        estate.start_hub(name, proxy=False, options={"engines": engines})


def certificate(folder):
    """A new self-signed certificate for 127.0.0.1, and its key."""
    paths = folder / "server.crt", folder / "server.key"
    subject = ["-subj", "/CN=127.0.0.1", "-addext", "subjectAltName=IP:127.0.0.1"]
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes"]
    command = ["openssl", "req", "-x509", *key, *subject, "-out", paths[0], "-keyout", paths[1]]
    subprocess.run(command, check=True, capture_output=True)
    return paths


class _Server(contextlib.ExitStack):
    """It has TLS, and the administrator ADMIN. `self.login` is a provider's settings for it."""

    def __enter__(self):
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="db")))
        self.port, (self.crt, self.key) = free_port(), certificate(self.folder)
        self.login = {"host": "127.0.0.1", "port": self.port, "ca_file": str(self.crt)}
        self.login |= {"user": ADMIN, "password": PASSWORD}
        # Neither server will run as root.
        self._as = {"cwd": self.folder} | ({"user": "nobody"} if os.getuid() == 0 else {})
        (self.folder / "password").write_text(PASSWORD)
        if "user" in self._as:
            subprocess.run(["chown", "-R", "nobody", self.folder], check=True)
        self._create()
        self.start()
        self.callback(self.stop)
        return self

    def start(self):
        with (self.folder / "log").open("a") as log:
            self._process = subprocess.Popen(self._command(), stdout=log, stderr=log, **self._as)
        eventually(self._is_up)

    def stop(self):
        self._process.terminate()
        self._process.wait()

    def _is_up(self):
        assert self._process.poll() is None, (self.folder / "log").read_text()
        with contextlib.suppress(subprocess.CalledProcessError):
            return listens(self.port) and self.sql("SELECT 1")

    def _run(self, *command, **more):
        done = subprocess.run(
            command, capture_output=True, text=True, check=True, **self._as, **more
        )
        return done.stdout.splitlines()


class PostgreSQL(_Server):
    def sql(self, query, database="postgres"):
        return self._run(
            *("psql", "-XAt", "-h", self.folder, "-p", str(self.port), "-U", ADMIN),
            *("-d", database, "-c", query),
        )

    def _create(self):
        self._bin = max(Path("/usr/lib/postgresql").glob("*/bin/initdb")).parent
        self._run(
            *(self._bin / "initdb", "-D", "data", "-U", ADMIN, "--pwfile=password", "--no-sync"),
            *("--auth-local=trust", "--auth-host=scram-sha-256", "-E", "UTF8", "--no-locale"),
        )

    def _command(self):
        tls = ["-l", f"--ssl_cert_file={self.crt}", f"--ssl_key_file={self.key}"]
        place = ["-h", "127.0.0.1", "-p", str(self.port), "-k", self.folder]
        return [self._bin / "postgres", "-D", "data", "-F", *place, *tls]


class MariaDB(_Server):
    def sql(self, query):
        socket = f"--socket={self.folder}/socket"
        return self._run("mariadb", "--no-defaults", socket, "-uroot", "-BNe", query)

    def _create(self):
        self._options = ["--no-defaults", f"--datadir={self.folder}/data", "--skip-name-resolve"]
        self._options += ["--innodb-log-file-size=4M", "--innodb-buffer-pool-size=16M"]
        install = ["--skip-test-db", "--auth-root-authentication-method=normal"]
        self._run("mariadb-install-db", *self._options, *install)
        quoted = PASSWORD.replace("\\", "\\\\").replace("'", "\\'")
        (self.folder / "init.sql").write_text(
            f"GRANT ALL ON *.* TO {ADMIN}@'%' IDENTIFIED BY '{quoted}' REQUIRE SSL "
            "WITH GRANT OPTION;\n"
        )

    def _command(self):
        files = {"socket": "socket", "pid-file": "pid", "init-file": "init.sql"}
        return [
            *("/usr/sbin/mariadbd", *self._options, "--bind-address=127.0.0.1"),
            *(f"--port={self.port}", f"--ssl-cert={self.crt}", f"--ssl-key={self.key}"),
            *(f"--{option}={self.folder / name}" for option, name in files.items()),
        ]
