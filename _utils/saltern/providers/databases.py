"""What the providers for database servers share."""

import hashlib
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, ClassVar

from saltern.common import disk
from saltern.identities import Login, Member, StockModules
from saltern.providers.systems import TLS_SETTINGS, Systems

SERVER_SETTINGS = {"host": str, "user": str, "password": "", "databases": ["*"], **TLS_SETTINGS}


class DatabaseServers(Systems):
    """Each server is an identity, and so is each of its databases."""

    KEY = "servers"
    PLATFORM: ClassVar[str]
    STOCK: ClassVar[StockModules]
    # Queries for the server's version, and for the names of the databases that are not its own.
    VERSION: ClassVar[str]
    DATABASES: ClassVar[str]

    def column(self, server: dict[str, Any], database: str, query: str) -> Sequence[object]:
        """The first column of a query's rows. Without a database, it is for the server."""
        raise NotImplementedError

    def stock_login(self, server: dict[str, Any], name: str, database: str) -> Login:
        raise NotImplementedError

    def members(self, name: str, settings: dict[str, Any]) -> list[Member]:
        [version] = self.column(settings, "", self.VERSION)
        grains = {key: settings[key] for key in ("host", "port")}
        grains |= {"server": name, "server_version": str(version)}
        kind, parts = self.PLATFORM, f"{self.PLATFORM}_database"
        found = self.column(settings, "", self.DATABASES) if settings["databases"] else ()
        return [
            Member(f"{kind}.{name}", name, grains | {"platform": kind, "name": name}),
            *(
                Member(
                    f"{parts}.{name}.{one}",
                    f"{name}/{one}",
                    grains | {"platform": parts, "name": one},
                )
                for one in map(str, found)
                if any(fnmatchcase(one, str(pattern)) for pattern in settings["databases"])
            ),
        ]

    def stock_modules(self, handle: str) -> StockModules:
        return self.STOCK

    def login(self, handle: str) -> Login:
        server, (name, _, database) = self.settings(handle), handle.partition("/")
        # Salt's modules report a server that is down as one that holds nothing.
        self.column(server, database, self.VERSION)
        return self.stock_login(server, name, database)

    def client_config(self, text: str) -> str:
        """The path of a file with this text, for a driver that takes TLS settings no other way."""
        name = f"{self.PLATFORM}_{hashlib.sha256(text.encode()).hexdigest()[:16]}.conf"
        disk.write_if_changed(path := Path(self.opts["cachedir"], "identities", name), text)
        return str(path)
