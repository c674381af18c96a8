"""MySQL and MariaDB servers, and their databases."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from saltern.compat.versions import MODERN
from saltern.identities import Login, StockModules
from saltern.providers.databases import SERVER_SETTINGS, DatabaseServers
from saltern.providers.systems import ca_file, require

# An older PyMySQL goes on without TLS when the server offers none.
_PACKAGES = f"'pymysql>=1.2' {'saltext-mysql' if MODERN else 'sqlparse'}"


class MySQL(DatabaseServers):
    PLATFORM = "mysql"
    SETTINGS: ClassVar[Mapping[str, Any]] = {**SERVER_SETTINGS, "port": 3306}
    STOCK = StockModules(
        modules=("mysql",),
        states=("mysql_*",),
        helpers=("cp.*",),
        refused_arguments=("client_flags", "connection_*", "output"),
        file_arguments=("file_name", "query_file"),
        packages=_PACKAGES,
    )
    VERSION = "SELECT VERSION()"
    DATABASES = (
        "SELECT schema_name FROM information_schema.schemata "
        "WHERE schema_name NOT IN ('information_schema', 'mysql', 'performance_schema', 'sys')"
    )

    def __init__(self, block: Mapping[str, Any], opts: Mapping[str, Any]) -> None:
        super().__init__(block, opts)
        self._driver = require("pymysql", _PACKAGES)

    def column(self, server: dict[str, Any], database: str, query: str) -> Sequence[object]:
        with self._driver.connect(
            **{key: server[key] for key in ("host", "port", "user")},
            password=server["password"].encode(),
            database=database or None,
            read_default_file=self._tls(server),
            connect_timeout=self.timeout,
            read_timeout=self.timeout,
        ) as connection:
            cursor = connection.cursor()
            cursor.execute(query)
            return [row[0] for row in cursor.fetchall()]

    def stock_login(self, server: dict[str, Any], name: str, database: str) -> Login:
        connect = self._driver.connect

        def connect_with_encoders(conv: Any = None, **settings: Any) -> Any:
            # `mysql.query` asks for every column as text in a way that also breaks PyMySQL 1.2's
            # quoting. Only the keys that are numbers are about columns.
            wished = {key: one for key, one in (conv or {}).items() if isinstance(key, int)}
            return connect(conv=self._driver.converters.conversions | wished, **settings)

        self._driver.connect = connect_with_encoders
        # All are set, so that nothing in an identity's pillar can take their place.
        options = {key: server[key] for key in ("host", "port", "user")}
        options |= {"pass": server["password"].encode(), "db": database, "charset": "utf8mb4"}
        options |= {"default_file": self._tls(server), "default_group": "client"}
        options |= {"unix_socket": "", "ssl": ""}
        return Login(
            options={f"mysql.{key}": value for key, value in options.items()},
            secrets=[server["password"]],
        )

    def _tls(self, server: dict[str, Any]) -> str:
        verify = f"ssl-ca={ca_file(server)}\n" if server["verify_ssl"] else ""
        return self.client_config(f"[client]\n{verify}")
