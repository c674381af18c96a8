"""NSX and VCF Operations (vROps), with the modules of saltext-vcf."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

from saltern.errors import SalternError
from saltern.identities import Login, Member, StockModules
from saltern.providers.rest import Api
from saltern.providers.systems import TLS_SETTINGS, Systems

PILLAR_KEY = "saltext.vcf"
_SETTINGS = {"host": str, "port": 443, "user": str, "password": str, **TLS_SETTINGS}
_ANY = StockModules(refused_arguments=("profile",), packages="saltext-vcf")


def _for_one(module: str, argument: str, *functions: str) -> StockModules:
    named = tuple(f"{module}.{function}" for function in functions)
    return dataclasses.replace(
        _ANY, modules=(module,), functions=named, supplied_arguments=(argument,)
    )


class _Managers(Systems):
    """A manager runs all the modules of its product, and each of its objects those for itself."""

    KEY = "managers"
    PLATFORM: ClassVar[str]
    # The product's name in the extension's files, and in its settings.
    FILES: ClassVar[str]
    SECTION: ClassVar[str]
    OBJECTS: ClassVar[Mapping[str, StockModules]]

    def sign_in(self, api: Api, settings: dict[str, Any]) -> str:
        """Let the API be read, and return the manager's version."""
        raise NotImplementedError

    def objects(self, api: Api) -> Iterator[tuple[str, str, dict[str, Any]]]:
        """The kind, id and grains of each."""
        raise NotImplementedError

    def members(self, name: str, settings: dict[str, Any]) -> list[Member]:
        api, shared = self._api(settings), {"manager": name, "host": settings["host"]}
        own = {"platform": self.PLATFORM, "name": name, "version": self.sign_in(api, settings)}
        found = [Member(f"{self.PLATFORM}.{name}", name, shared | own)]
        for kind, key, grains in self.objects(api):
            platform = f"{self.PLATFORM}_{kind}"
            grains |= {"platform": platform, "object_id": key, **shared}
            found.append(Member(f"{platform}.{name}.{key}", f"{name}/{kind}/{key}", grains))
        return found

    def stock_modules(self, handle: str) -> StockModules:
        if "/" in handle:
            return self.OBJECTS[handle.split("/")[1]]
        files = (f"vcf_{self.FILES}_*",)
        return dataclasses.replace(_ANY, modules=files, states=files)

    def login(self, handle: str) -> Login:
        settings = self.settings(handle)
        self.sign_in(api := self._api(settings), settings)
        keys: tuple[str, ...] = ("user", "password", "auth_source")
        own = {key: settings[key] for key in keys if key in settings}
        own |= {"host": f"{settings['host']}:{settings['port']}", "verify_ssl": api.verify}
        supplied = self.stock_modules(handle).supplied_arguments
        return Login(
            pillar={PILLAR_KEY: {self.SECTION: own}},
            environment=api.environment,
            arguments=dict.fromkeys(supplied, handle.split("/", 2)[-1]),
        )

    def _api(self, settings: dict[str, Any]) -> Api:
        api = Api(f"https://{settings['host']}:{settings['port']}", settings, self.timeout)
        api.session.headers["Accept"] = "application/json"
        return api


class NSX(_Managers):
    PLATFORM = FILES = SECTION = "nsx"
    SETTINGS: ClassVar[Mapping[str, Any]] = _SETTINGS
    OBJECTS: ClassVar[Mapping[str, StockModules]] = {
        "tier0": _for_one("vcf_nsx_tier0", "tier0", "get"),
        "tier1": _for_one("vcf_nsx_tier1", "tier1", "get", "delete"),
        "segment": _for_one("vcf_nsx_segment", "segment", "get", "delete"),
    }

    def sign_in(self, api: Api, settings: dict[str, Any]) -> str:
        api.session.auth = (settings["user"], settings["password"])
        return api.get("/api/v1/node/version")["product_version"]

    def objects(self, api: Api) -> Iterator[tuple[str, str, dict[str, Any]]]:
        for kind, path in (("tier0", "tier-0s"), ("tier1", "tier-1s"), ("segment", "segments")):
            pages = list(api.pages(f"/policy/api/v1/infra/{path}", "cursor", "cursor"))
            listed = [one for page in pages for one in page["results"]]
            if len(listed) < pages[0].get("result_count", 0):
                raise SalternError(f"NSX listed fewer {path} than it counts")
            for one in listed:
                tags: dict[str, list[str]] = {}
                for tag in one.get("tags", ()):
                    tags.setdefault(tag.get("scope") or "", []).append(tag.get("tag", ""))
                yield kind, one["id"], {"name": one.get("display_name", one["id"]), "tags": tags}


class Operations(_Managers):
    PLATFORM, FILES, SECTION = "vrops", "vcfops", "vcf_ops"
    SETTINGS: ClassVar[Mapping[str, Any]] = {**_SETTINGS, "auth_source": "LOCAL"}
    OBJECTS: ClassVar[Mapping[str, StockModules]] = {
        # An adapter instance is a resource too.
        "adapter": _for_one("vcf_vcfops_resource", "resource_id", "get", "relationships", "stats"),
        "collector": _for_one("vcf_vcfops_collector", "collector_id", "get", "delete"),
    }

    def sign_in(self, api: Api, settings: dict[str, Any]) -> str:
        login = {"username": settings["user"], "password": settings["password"]}
        login["authSource"] = settings["auth_source"]
        token = api.request("POST", "/suite-api/api/auth/token/acquire", json=login)["token"]
        api.session.headers["Authorization"] = f"vRealizeOpsToken {token}"
        return api.get("/suite-api/api/versions/current")["releaseName"]

    def objects(self, api: Api) -> Iterator[tuple[str, str, dict[str, Any]]]:
        # Neither list comes in pages.
        for one in api.get("/suite-api/api/adapters")["adapterInstancesInfoDto"]:
            key = one["resourceKey"]
            yield "adapter", one["id"], {"name": key["name"], "adapter_kind": key["adapterKindKey"]}
        for one in api.get("/suite-api/api/collectors")["collector"]:
            yield "collector", str(one["id"]), {"name": one["name"], "state": one.get("state")}
