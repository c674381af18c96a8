"""VMware Cloud on AWS: organizations and their SDDCs, with the modules of saltext.vmware."""

import dataclasses
from collections.abc import Mapping
from typing import Any, ClassVar

from saltern.identities import Login, Member, StockModules
from saltern.providers.rest import Api
from saltern.providers.systems import Systems

_LOGIN = ("hostname", "refresh_key", "authorization_host", "org_id", "verify_ssl", "cert")
_ORG = StockModules(
    modules=("vmc_org_users", "vmc_sddc"),
    states=("vmc_org_user", "vmc_sddc"),
    # It takes the address and the login of a vCenter.
    refused=("vmc_sddc.get_vms",),
    supplied_arguments=_LOGIN,
    packages="saltext.vmware",
)
_IN_SDDC = ("vmc_d*", "vmc_n*", "vmc_public_ip", "vmc_security_*")
_SDDC = dataclasses.replace(
    _ORG,
    modules=(*_IN_SDDC, "vmc_sddc*", "vmc_vpn_statistics"),
    states=_IN_SDDC,
    refused=(*_ORG.refused, "vmc_sddc.create", "vmc_sddc.list"),
    supplied_arguments=(*_LOGIN, "sddc_id"),
)


class VMC(Systems):
    KEY = "orgs"
    SETTINGS: ClassVar[Mapping[str, Any]] = {
        "org_id": str,
        "refresh_token": str,
        "host": "vmc.vmware.com",
        "authorization_host": "console.cloud.vmware.com",
        "ca_file": "",
    }

    def members(self, name: str, settings: dict[str, Any]) -> list[Member]:
        shared = {"org": name, "org_id": settings["org_id"]}
        found = [Member(f"vmc.{name}", name, shared | {"platform": "vmc", "name": name})]
        # This list does not come in pages.
        for one in self._sign_in(settings).get("/sddcs"):
            if one["sddc_state"] != "DELETED":
                grains = {"platform": "vmc_sddc", "name": one["name"], "sddc_id": one["id"]}
                grains |= {"state": one["sddc_state"].lower(), **shared}
                grains["region"] = (one.get("resource_config") or {}).get("region")
                found.append(Member(f"vmc_sddc.{name}.{one['id']}", f"{name}/{one['id']}", grains))
        return found

    def stock_modules(self, handle: str) -> StockModules:
        return _SDDC if "/" in handle else _ORG

    def login(self, handle: str) -> Login:
        settings = self.settings(handle)
        api = self._sign_in(settings)
        given = [settings[key] for key in ("host", "refresh_token", "authorization_host", "org_id")]
        arguments = dict(zip(_LOGIN, (*given, True, api.verify), strict=True))
        return Login(
            environment=api.environment,
            arguments=arguments | {"sddc_id": handle.partition("/")[2]},
            secrets=[settings["refresh_token"]],
        )

    def _sign_in(self, settings: dict[str, Any]) -> Api:
        tls = settings | {"verify_ssl": True}
        granted = Api(f"https://{settings['authorization_host']}", tls, self.timeout).request(
            "POST",
            "/csp/gateway/am/api/auth/api-tokens/authorize",
            data={"refresh_token": settings["refresh_token"]},
        )
        api = Api(
            f"https://{settings['host']}/vmc/api/orgs/{settings['org_id']}", tls, self.timeout
        )
        api.session.headers["csp-auth-token"] = granted["access_token"]
        return api
