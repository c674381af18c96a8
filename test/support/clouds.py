"""One HTTPS server on loopback that stands for Google, NSX, vROps and VMC, and fronts moto.

test_clouds.py has the vendors' SDKs read it, so that it holds no invention of ours.
"""

import base64
import json
import ssl
import threading
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from support.providers import certificate

USER, PASSWORD, TOKEN = "salt", "the-clouds-password", "a-token-for-an-hour"
PROJECT = "/compute/v1/projects/shop"
POLICY = "/policy/api/v1/infra"
ORG = "/vmc/api/orgs/org-1"
SDDC_SEGMENTS = f"/vmc/reverse-proxy/api/orgs/org-1/sddcs/s-1{POLICY}/tier-1s/cgw/segments"
THROTTLED = (
    b"<Response><Errors><Error><Code>RequestLimitExceeded</Code><Message>Slow down</Message>"
    b"</Error></Errors><RequestID>1</RequestID></Response>"
)


def instance(number):
    zone = "https://www.googleapis.com/compute/v1/projects/shop/zones/z1"
    return {
        "id": str(number),
        "name": f"web{number}",
        "zone": zone,
        "status": "RUNNING",
        "machineType": f"{zone}/machineTypes/e2-small",
        "labels": {"role": f"r{number}"},
        "networkInterfaces": [{"networkIP": "10.0.0.1"}],
        "tags": {"items": ["http"]},
    }


class Clouds(ThreadingHTTPServer):
    """Every list comes one item to a page. `faults` are (words in a request, status, body)."""

    def __init__(self, folder, moto_port):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.port, self.moto = self.server_port, f"http://127.0.0.1:{moto_port}"
        self.url, (self.crt, key) = f"https://127.0.0.1:{self.port}", certificate(folder)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.crt, key)
        self.socket = context.wrap_socket(self.socket, True)
        self.faults, self.instances = [], [instance(1), instance(2)]
        tags = [{"scope": "zone", "tag": "dmz"}]
        self.nsx = {
            "tier-0s": {"edge": {"resource_type": "Tier0"}},
            "tier-1s": {"apps": {"resource_type": "Tier1"}},
            "segments": {
                name: {"resource_type": "Segment", "tags": tags} for name in ("db", "web")
            },
        }
        key = {
            "name": "vc1",
            "adapterKindKey": "VMWARE",
            "resourceKindKey": "VMwareAdapter Instance",
        }
        sddcs = [{"id": "s-1", "name": "Prod", "sddc_state": "READY"}]
        sddcs += [{"id": "s-2", "name": "Old", "sddc_state": "DELETED"}]
        self.documents = {
            PROJECT: {"name": "shop"},
            "/api/v1/node/version": {"node_version": "4.2.1", "product_version": "4.2.1"},
            "/suite-api/api/versions/current": {"releaseName": "VCF Operations 9.0.0"},
            "/suite-api/api/adapters": {
                "adapterInstancesInfoDto": [{"id": "a-1", "resourceKey": key}]
            },
            "/suite-api/api/resources/a-1": {"identifier": "a-1", "resourceKey": key},
            "/suite-api/api/collectors": {
                "collector": [{"id": "1", "name": "main", "state": "UP"}]
            },
            f"{ORG}/sddcs": sddcs,
            f"{ORG}/sddcs/s-1": sddcs[0],
            f"{SDDC_SEGMENTS}/web": {"id": "web", "display_name": "web"},
        }
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def answer(self, method, path, query, headers, body):
        if path == "/token":
            return 200, {"access_token": TOKEN, "expires_in": 3600}
        if path.endswith(("/token/acquire", "/api-tokens/authorize")):
            key = "token" if "acquire" in path else "access_token"
            return (200, {key: TOKEN}) if PASSWORD in body.decode() else (401, {})
        basic = base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
        expected = {
            "/compute": ("Authorization", f"Bearer {TOKEN}"),
            "/suite-api": ("Authorization", f"vRealizeOpsToken {TOKEN}"),
            "/vmc": ("csp-auth-token", TOKEN),
        }.get("/" + path.split("/")[1], ("Authorization", f"Basic {basic}"))
        if headers[expected[0]] != expected[1]:
            return 401, {}
        if path == f"{PROJECT}/aggregated/instances":
            page, cursor = _page(self.instances, query.get("pageToken"))
            empty = {"warning": {"code": "NO_RESULTS_ON_PAGE"}}
            items = {"zones/z1": {"instances": page}, "zones/z2": empty}
            return 200, {"items": items} | ({"nextPageToken": cursor} if cursor else {})
        if path.startswith(POLICY):
            return self._policy(method, *path.split("/")[5:7], query=query, body=body)
        return (200, self.documents[path]) if path in self.documents else (404, {})

    def _policy(self, method, kind, name=None, *, query, body):
        if method == "PUT":
            self.nsx[kind][name] = json.loads(body)
        listed = {
            key: {"id": key, "display_name": key, **own} for key, own in self.nsx[kind].items()
        }
        if name:
            return (200, listed[name]) if name in listed else (404, {})
        page, cursor = _page(list(listed.values()), query.get("cursor"))
        return 200, {"results": page, "result_count": len(listed)} | (
            {"cursor": cursor} if cursor else {}
        )


def _page(items, cursor):
    start = int(cursor or 0)
    return items[start : start + 1], str(start + 1) if start + 1 < len(items) else None


class _Handler(BaseHTTPRequestHandler):
    query_error = None

    def serve(self):
        body, url = self.rfile.read(int(self.headers["Content-Length"] or 0)), urlsplit(self.path)
        said = f"{self.path} {body}"
        if fault := next((one for one in self.server.faults if one[0] in said), None):
            self.server.faults.remove(fault)
            status, answer = fault[1:]
        elif "AWS4-HMAC" in self.headers.get("Authorization", ""):
            status, answer = self._from_moto(body.replace(b"MaxResults=1000", b"MaxResults=1"))
        else:
            query = dict(parse_qsl(url.query))
            status, answer = self.server.answer(self.command, url.path, query, self.headers, body)
        answer = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
        self.send_response(status)
        if self.query_error:
            self.send_header("x-amzn-query-error", self.query_error)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    do_GET = do_POST = do_PUT = serve

    def _from_moto(self, body):
        headers = {k: v for k, v in self.headers.items() if k not in ("Content-Length", "Host")}
        request = urllib.request.Request(self.server.moto + self.path, body, headers)
        try:
            with urllib.request.urlopen(request, timeout=60) as answer:
                return answer.status, answer.read()
        except urllib.error.HTTPError as error:
            self.query_error = error.headers["x-amzn-query-error"]
            return error.code, error.read()

    def log_message(self, *_):
        pass
