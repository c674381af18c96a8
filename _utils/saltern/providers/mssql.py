"""Microsoft SQL Server instances, and their databases."""

import os
import threading
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from saltern.identities import Login, StockModules
from saltern.providers.databases import SERVER_SETTINGS, DatabaseServers
from saltern.providers.systems import ca_file, require


class SQLServer(DatabaseServers):
    PLATFORM = "mssql"
    SETTINGS: ClassVar[Mapping[str, Any]] = {**SERVER_SETTINGS, "port": 1433}
    STOCK = StockModules(
        modules=("mssql",), states=("mssql_*",), refused_arguments=("port", "server")
    )
    VERSION = "SELECT CAST(SERVERPROPERTY('ProductVersion') AS nvarchar(128))"
    # The first four are master, tempdb, model and msdb.
    DATABASES = "SELECT name FROM sys.databases WHERE database_id > 4"

    def __init__(self, block: Mapping[str, Any], opts: Mapping[str, Any]) -> None:
        super().__init__(block, opts)
        self._driver = require("pymssql", "pymssql")
        # The driver takes its TLS settings from the environment, which threads share.
        self._connecting = threading.Lock()

    def column(self, server: dict[str, Any], database: str, query: str) -> Sequence[object]:
        with self._connecting:
            os.environ.update(self._tls(server))
            connection = self._driver.connect(
                **_options(server, database), login_timeout=self.timeout, timeout=self.timeout
            )
        with connection:
            cursor = connection.cursor()
            cursor.execute(query)
            return [row[0] for row in cursor.fetchall()]

    def stock_login(self, server: dict[str, Any], name: str, database: str) -> Login:
        options = {f"mssql.{key}": value for key, value in _options(server, database).items()}
        return Login(options=options, environment=self._tls(server))

    def _tls(self, server: dict[str, Any]) -> dict[str, str]:
        verify = server["verify_ssl"] and f"encryption = require\nca file = {ca_file(server)}\n"
        return {"FREETDSCONF": self.client_config(f"[global]\n{verify or ''}")}


def _options(server: dict[str, Any], database: str) -> dict[str, Any]:
    login = {key: server[key] for key in ("user", "password")}
    return {"server": server["host"], "port": str(server["port"]), "database": database, **login}
