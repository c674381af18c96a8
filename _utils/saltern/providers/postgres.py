"""PostgreSQL servers and their databases. Like Salt's module, this needs only `psql`."""

import functools
import itertools
import os
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from saltern.errors import SalternError
from saltern.identities import Login, StockModules
from saltern.providers.databases import SERVER_SETTINGS, DatabaseServers
from saltern.providers.systems import ca_file

_NO_CONNECTION = 2
_STATES = ("database", "extension", "group", "language", "privileges", "schema", "tablespace")


class Postgres(DatabaseServers):
    PLATFORM = "postgres"
    SETTINGS: ClassVar[Mapping[str, Any]] = {
        **SERVER_SETTINGS,
        "port": 5432,
        "maintenance_db": "postgres",
    }
    STOCK = StockModules(
        modules=("postgres",),
        states=tuple(f"postgres_{name}" for name in (*_STATES, "user")),
        refused=("postgres.datadir_*",),
    )
    VERSION = "SHOW server_version"
    DATABASES = (
        "SELECT datname FROM pg_database "
        "WHERE datallowconn AND NOT datistemplate AND datname <> 'postgres'"
    )

    def __init__(self, block: Mapping[str, Any], opts: Mapping[str, Any]) -> None:
        super().__init__(block, opts)
        if not shutil.which("psql"):
            raise SalternError(
                "psql is missing: run `apt install postgresql-client` or `dnf install postgresql`"
            )

    def column(self, server: dict[str, Any], database: str, query: str) -> Sequence[str]:
        arguments = ["--tuples-only", "--record-separator-zero", "-c", query]
        done = self._psql(server, {"PGDATABASE": database}, arguments, self.timeout)
        if done.returncode:
            raise SalternError(done.stderr.strip())
        return done.stdout.split("\0")[:-1]

    def stock_login(self, server: dict[str, Any], name: str, database: str) -> Login:
        # All are set, so that nothing in an identity's pillar can take their place.
        options = {key: server[key] for key in ("host", "port", "user")}
        options |= {"maintenance_db": database or server["maintenance_db"]}
        options |= {"pass": None, "bins_dir": ""}
        return Login(
            options={f"postgres.{key}": value for key, value in options.items()},
            # The module calls the last two for the file that holds a password given to it.
            helpers={
                "cmd.run_all": functools.partial(self._run_all, server),
                "file.chown": lambda *_: None,
                "file.remove": _remove,
            },
            secrets=[server["password"]],
        )

    def _run_all(
        self, server: dict[str, Any], command: list[str], env: Any = None, **_: Any
    ) -> dict[str, Any]:
        """The module's `psql`: on this server alone, with TLS, and never as another local user."""
        end = command.index("--dbname") + 2
        given, arguments = dict(itertools.pairwise(command[:end])), command[end:]
        if (given["--host"], given["--port"]) != (server["host"], str(server["port"])):
            raise SalternError("An identity connects only to its own server: give no host or port")
        if arguments[0] == "-f":
            # From a file, psql would also run the shell commands that a table's name can hold.
            arguments = ["-c", Path(arguments[1]).read_text(encoding="utf-8")]
        own = {"PGUSER": given["--username"], "PGDATABASE": given["--dbname"]}
        done = self._psql(server, own | (env or {}), arguments, None)
        # With test=True, a state may look into a database that an earlier one would make.
        if done.returncode == _NO_CONNECTION and "does not exist" not in done.stderr:
            raise SalternError(done.stderr.strip())
        output = {"stdout": done.stdout.rstrip(), "stderr": done.stderr.rstrip()}
        return {"retcode": done.returncode, **output}

    def _psql(
        self, server: dict[str, Any], own: dict[str, str], arguments: list[str], timeout: int | None
    ) -> subprocess.CompletedProcess[str]:
        # Not as arguments, where psql would read a database's name as a connection string.
        environment = {
            "PATH": os.environ.get("PATH", os.defpath),
            "PGHOST": server["host"],
            "PGPORT": str(server["port"]),
            "PGUSER": server["user"],
            "PGDATABASE": server["maintenance_db"],
            "PGCONNECT_TIMEOUT": str(self.timeout),
            "PGCLIENTENCODING": "UTF8",
        }
        if server["verify_ssl"]:
            environment |= {"PGSSLMODE": "verify-full", "PGSSLROOTCERT": ca_file(server)}
        if "PGPASSFILE" not in own:
            environment |= {"PGPASSWORD": server["password"], "PGPASSFILE": "/nonexistent"}
        return subprocess.run(
            ["psql", "--no-align", "--no-psqlrc", "--no-password", *arguments],
            env=environment | {key: value for key, value in own.items() if value},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=timeout and 2 * timeout,
        )


def _remove(path: str) -> bool:
    os.remove(path)
    return True
