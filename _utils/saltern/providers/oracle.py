"""Oracle Database servers, and their pluggable databases."""

import ssl
import sys
from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import Any, ClassVar

from saltern.identities import Login, StockModules
from saltern.providers.databases import SERVER_SETTINGS, DatabaseServers
from saltern.providers.systems import ca_file, require


class Oracle(DatabaseServers):
    PLATFORM = "oracle"
    SETTINGS: ClassVar[Mapping[str, Any]] = {
        **SERVER_SETTINGS,
        "port": 2484,
        "service": str,
        "sysdba": False,
    }
    STOCK = StockModules(modules=("oracle",), refused=("oracle.client_version", "oracle.show_*"))
    VERSION = "SELECT MAX(version) FROM product_component_version WHERE product LIKE 'Oracle%'"
    DATABASES = "SELECT name FROM v$pdbs WHERE name <> 'PDB$SEED'"

    def __init__(self, block: Mapping[str, Any], opts: Mapping[str, Any]) -> None:
        super().__init__(block, opts)
        self._driver = require("oracledb", "oracledb")
        # Salt's module imports this driver by its old name, which needed Oracle's own client.
        self._old_name = sys.modules.setdefault("cx_Oracle", ModuleType("cx_Oracle"))
        vars(self._old_name).setdefault("__getattr__", self._driver.__getattribute__)

    def column(self, server: dict[str, Any], database: str, query: str) -> Sequence[object]:
        with self._connect(server, database) as connection:
            connection.call_timeout = 1000 * self.timeout
            return [row[0] for row in connection.cursor().execute(query)]

    def stock_login(self, server: dict[str, Any], name: str, database: str) -> Login:
        # The module's URI has no room for TLS, or for a password with '/' or '@' in it.
        vars(self._old_name)["connect"] = lambda *_: self._connect(server, database)
        databases = {database or name: {"uri": "user/password@host/service"}}
        return Login(pillar={"oracle": {"dbs": databases}}, secrets=[server["password"]])

    def _connect(self, server: dict[str, Any], database: str) -> Any:
        tls = {}
        if server["verify_ssl"]:
            context = ssl.create_default_context(cafile=ca_file(server))
            tls = {"protocol": "tcps", "ssl_context": context, "ssl_server_dn_match": True}
        return self._driver.connect(
            **{key: server[key] for key in ("host", "port", "user", "password")},
            service_name=database or server["service"],
            mode=self._driver.AUTH_MODE_SYSDBA if server["sysdba"] else 0,
            tcp_connect_timeout=self.timeout,
            **tls,
        )
