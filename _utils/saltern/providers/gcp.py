"""Google Cloud projects, and their Compute Engine instances."""

import functools
from collections.abc import Mapping
from typing import Any, ClassVar
from urllib.parse import quote

from saltern.errors import SalternError
from saltern.identities import Login, Member, StockModules
from saltern.providers.rest import Api
from saltern.providers.systems import Systems, require

_SCOPES = ["https://www.googleapis.com/auth/compute"]


class GCP(Systems):
    KEY = "projects"
    SETTINGS: ClassVar[Mapping[str, Any]] = {
        "service_account": {},
        "endpoint_url": "https://compute.googleapis.com",
        "ca_file": "",
        "modules": [],
        "states": [],
    }

    def __init__(self, block: Mapping[str, Any], opts: Mapping[str, Any]) -> None:
        super().__init__(block, opts)
        self._auth, self._accounts, self._transport = (
            require(f"google.{module}", "google-auth")
            for module in ("auth", "oauth2.service_account", "auth.transport.requests")
        )

    def members(self, name: str, settings: dict[str, Any]) -> list[Member]:
        api, _ = self._sign_in(name, settings)
        found = [Member(f"gcp.{name}", name, {"platform": "gcp", "name": name, "project": name})]
        for page in api.pages("/aggregated/instances", "nextPageToken", "pageToken"):
            zones = page.get("items", {})
            down = page.get("unreachables") or [
                zone
                for zone, own in zones.items()
                if own.get("warning", {}).get("code") == "UNREACHABLE"
            ]
            if down:
                raise SalternError(f"Google could not list {', '.join(down)}")
            found += [
                _member(name, one) for own in zones.values() for one in own.get("instances", ())
            ]
        return found

    def stock_modules(self, handle: str) -> StockModules:
        """Salt has none for Google Cloud, so they are those that the site names."""
        settings = self.settings(handle)
        modules, states = (tuple(map(str, settings[key])) for key in ("modules", "states"))
        return StockModules(modules, states)

    def login(self, handle: str) -> Login:
        api, token = self._sign_in(handle.partition("/")[0], self.settings(handle))
        api.get("", fields="name")
        return Login(options={"gcp.access_token": token})

    def _sign_in(self, project: str, settings: dict[str, Any]) -> tuple[Api, str]:
        url = f"{settings['endpoint_url']}/compute/v1/projects/{quote(project, safe='')}"
        api = Api(url, settings | {"verify_ssl": True}, self.timeout)
        if key := settings["service_account"]:
            credentials = self._accounts.Credentials.from_service_account_info(key, scopes=_SCOPES)
        else:
            credentials, _ = self._auth.default(scopes=_SCOPES)
        request = self._transport.Request()
        credentials.refresh(functools.partial(request, timeout=self.timeout, verify=api.verify))
        credentials.apply(api.session.headers)
        return api, credentials.token


def _member(project: str, instance: dict[str, Any]) -> Member:
    zone, kind = (instance[key].rpartition("/")[2] for key in ("zone", "machineType"))
    grains = {
        "platform": "gcp_instance",
        "name": instance["name"],
        "project": project,
        "instance_id": instance["id"],
        "instance_type": kind,
        "zone": zone,
        "state": instance["status"].lower(),
        "private_ip": next(
            (one.get("networkIP") for one in instance.get("networkInterfaces", ())), None
        ),
        "labels": instance.get("labels", {}),
        "network_tags": instance.get("tags", {}).get("items", []),
    }
    # By number, since whoever makes an instance chooses its name, and an id decides on pillar.
    return Member(f"gcp_instance.{project}.{instance['id']}", f"{project}/{instance['id']}", grains)
