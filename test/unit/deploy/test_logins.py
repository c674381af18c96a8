"""Fetching from a real HTTPS server and a real SSH server, both on loopback."""

import asyncio
import base64
import functools
import http.server
import ssl
import subprocess
import threading

import asyncssh
import pytest

from saltern.common import git as library
from support.estate import free_port
from support.repository import git

pytestmark = pytest.mark.one_salt

TOKEN = "t0k/en@1"


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    root = tmp_path_factory.mktemp("served")
    git(root, "init", "-q", "-b", "main", "repo")
    git(root / "repo", "commit", "--allow-empty", "-m", "First")
    git(root / "repo", "update-server-info")
    return root


@pytest.fixture(scope="module")
def https(served):
    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            login = base64.b64encode(f"oauth2:{TOKEN}".encode()).decode()
            if self.headers["Authorization"] == f"Basic {login}":
                return super().do_GET()
            self.send_response(401)
            self.send_header("WWW-Authenticate", "Basic")
            return self.end_headers()

    request = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=git"
    address = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*request.split(), *address], cwd=served, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(served / "cert", served / "key")
    handler = functools.partial(Handler, directory=served)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{server.server_port}/repo/.git"
        server.shutdown()


@pytest.fixture(scope="module")
def ssh(served):
    for name, passphrase in (("host key", ""), ("deploy key", "open sesame"), ("other", "")):
        keygen = ["ssh-keygen", "-q", "-t", "ed25519", "-N", passphrase, "-f", served / name]
        subprocess.run(keygen, check=True)
    port = free_port()
    for name in ("host key", "other"):
        line = f"[127.0.0.1]:{port} {(served / f'{name}.pub').read_text()}"
        (served / f"{name}.known").write_text(line)

    async def relay(source, sink):
        while chunk := await source.read(2**16):
            sink.write(chunk)
        sink.write_eof()

    async def upload_pack(client):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        server = await asyncio.create_subprocess_exec(
            "git", "upload-pack", served / "repo", **pipes
        )
        asking = asyncio.create_task(relay(client.stdin, server.stdin))
        await relay(server.stdout, client.stdout)
        await asking
        client.exit(await server.wait())

    async def listen():
        return await asyncssh.listen(
            "127.0.0.1",
            port,
            server_host_keys=[served / "host key"],
            authorized_client_keys=str(served / "deploy key.pub"),
            process_factory=upload_pack,
            encoding=None,
        )

    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    listener = asyncio.run_coroutine_threadsafe(listen(), loop).result()
    yield f"ssh://git@127.0.0.1:{port}/repo"
    loop.call_soon_threadsafe(listener.close)
    loop.call_soon_threadsafe(loop.stop)


@pytest.fixture
def fetch(tmp_path, monkeypatch):
    """Fetch, and see that no secret reached a command line or the mirror."""
    monkeypatch.setenv("GIT_TRACE", str(tmp_path / "trace"))
    mirror = library.Repository(tmp_path / "mirror")
    yield lambda url, **login: mirror.fetch(library.Remote(url, **login)) and [*mirror.branches()]
    for path in (tmp_path / "trace", *mirror.git_dir.glob("*")):
        if path.is_file():
            assert "t0k" not in path.read_text()
            assert "sesame" not in path.read_text()


def test_token(fetch, https, served):
    assert fetch(f"https://{https}", password=TOKEN, ca_file=str(served / "cert")) == ["main"]


def test_token_in_the_url(fetch, https, served):
    url = f"https://oauth2:t0k%2Fen%401@{https}"
    assert fetch(url, ca_file=str(served / "cert")) == ["main"]


def test_wrong_token_is_not_shown(fetch, https, served):
    with pytest.raises(library.GitError, match="Authentication failed") as failure:
        fetch(f"https://oauth2:t0k-wrong@{https}", ca_file=str(served / "cert"))
    assert "t0k" not in str(failure.value)


def test_unknown_certificate_is_refused(fetch, https):
    with pytest.raises(library.GitError, match="certificate"):
        fetch(f"https://{https}", password=TOKEN)


def test_token_is_not_sent_in_the_clear(fetch, https):
    with pytest.raises(library.GitError, match="plain http"):
        fetch(f"http://{https}", password=TOKEN)


def test_deploy_key_and_host_key(fetch, ssh, served):
    login = {"private_key": str(served / "deploy key"), "passphrase": "open sesame"}
    for known in (served / "other.known", served / "absent"):
        with pytest.raises(library.GitError, match="Host key verification failed"):
            fetch(ssh, known_hosts=str(known), **login)
    assert fetch(ssh, known_hosts=str(served / "host key.known"), **login) == ["main"]
