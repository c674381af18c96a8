import hashlib
import hmac
import http.client

import pytest

from saltern.deploy import webhook
from saltern.errors import SalternError

pytestmark = pytest.mark.one_salt

BODY = b'{"ref": "refs/heads/main"}'
SIGNATURE = "sha256=" + hmac.new(b"s3cret", BODY, hashlib.sha256).hexdigest()


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"X-Gitlab-Token": "s3cret"}, 202),
        ({"X-Hub-Signature-256": SIGNATURE}, 202),
        ({}, 401),
        ({"X-Gitlab-Token": ""}, 401),
        ({"X-Gitlab-Token": "s3crét"}, 401),
        ({"X-Hub-Signature-256": SIGNATURE[:-1]}, 401),
        ({"X-Gitlab-Token": "s3cret", "Content-Length": str(2**30)}, 413),
    ],
)
def test_only_a_proven_call_triggers(tmp_path, headers, status):
    (tmp_path / "secret").write_bytes(b"\xef\xbb\xbfs3cret\r\n")
    pushes = []
    config = {"port": 0, "secret_file": str(tmp_path / "secret")}
    with webhook.listen(config, lambda: pushes.append(1)) as server:
        client = http.client.HTTPConnection(*server.server_address)
        client.request("POST", "/", b"" if status == 413 else BODY, headers)
        assert client.getresponse().status == status
        server.shutdown()
    assert len(pushes) == (status == 202)


def test_empty_secret_opens_no_port(tmp_path):
    (tmp_path / "secret").write_text("\n")
    with pytest.raises(SalternError, match="is empty"):
        webhook.listen({"port": 0, "secret_file": str(tmp_path / "secret")}, print)
