"""TLS, deadlines, the one session, and what is and is not sent again."""

import contextlib
import hashlib
import multiprocessing
import socket
import ssl
import stat
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from saltern.errors import SalternError
from saltern.vsphere.client import config
from saltern.vsphere.client.session import Session
from saltern.vsphere.inventory import InventoryTree
from saltern.vsphere.kinds import HOST
from support import eventually
from support.simulator import Simulator
from support.vsphere import H0

pytestmark = pytest.mark.one_salt

OTHER_PIN = "ab" * 32


@pytest.fixture
def connect(sim, tmp_path):
    """Each session that this returns is as a new process would have it."""

    def session(**settings):
        login = config.of_proxy(sim.login | settings, {}, {}).login()
        return Session(login, tmp_path / "cache")

    return session


def host_ref(session):
    return InventoryTree(session, {}).one(HOST, H0).ref


def enter_maintenance(session, host):
    session.call(host, "EnterMaintenanceMode_Task", timeout=0)


def test_an_unknown_certificate_is_refused_with_the_ways_out(sim, connect):
    with pytest.raises(SalternError, match=r"not trusted.*ca_file.*ssl_thumbprint.*verify_ssl"):
        connect(ssl_thumbprint=None).ping()
    assert sim.calls() == {}


@pytest.mark.parametrize("beside", [{}, {"verify_ssl": False}, {"ca_file": True}])
def test_a_wrong_pin_is_refused_before_anything_is_sent(sim, connect, beside):
    beside = {"ca_file": sim.ca_file} if "ca_file" in beside else beside
    with pytest.raises(SalternError, match=f"does not match.*{sim.login['ssl_thumbprint']}"):
        connect(ssl_thumbprint=OTHER_PIN, **beside).ping()
    assert sim.calls() == {}


def test_each_way_to_trust(sim, connect):
    certificate = ssl.PEM_cert_to_DER_cert(Path(sim.ca_file).read_text())
    connect(ssl_thumbprint=hashlib.sha1(certificate).hexdigest()).ping()
    connect(ssl_thumbprint=None, ca_file=sim.ca_file).ping()
    connect(ssl_thumbprint=None, verify_ssl=False).ping()
    assert sim.calls()["CurrentTime"] == 3


def test_a_ca_file_as_windows_saves_it(sim, connect, tmp_path):
    text = "# Prüfstelle\n" + Path(sim.ca_file).read_text().strip()
    (tmp_path / "ca.pem").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    connect(ssl_thumbprint=None, ca_file=str(tmp_path / "ca.pem")).ping()
    assert sim.sessions() == 1


@pytest.mark.parametrize(("text", "cause"), [(None, "No such"), ("", "no PEM"), ("x", "no PEM")])
def test_a_useless_ca_file(connect, tmp_path, text, cause):
    if text is not None:
        (tmp_path / "ca.pem").write_text(text)
    with pytest.raises(SalternError, match=f"cannot use ca_file .*ca.pem: .*{cause}"):
        connect(ca_file=str(tmp_path / "ca.pem"))


def test_the_ca_does_not_vouch_for_another_name(sim, connect):
    with pytest.raises(SalternError, match=r"not trusted: Hostname mismatch"):
        connect(host="127.1", ssl_thumbprint=None, ca_file=sim.ca_file).ping()


def test_the_pin_holds_for_every_connection(sim, connect):
    session = connect()
    session.ping()
    sim.stop()
    Path(sim.ca_file).unlink()
    sim.start()
    with pytest.raises(SalternError, match="does not match"):
        session.ping()
    assert sim.calls() == {}


@contextlib.contextmanager
def server(serve):
    """A listener of our own, which hands its first connection to `serve`."""

    def run():
        with contextlib.suppress(OSError), listener.accept()[0] as client:
            serve(client)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=run, daemon=True).start()
        yield listener.getsockname()[1]


def with_tls(sim, serve):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(sim.ca_file, sim.ca_file.replace(".crt", ".key"))

    def wrapped(client):
        with context.wrap_socket(client, server_side=True) as link:
            link.recv(65536)
            serve(link)

    return wrapped


def silent(client):
    while client.recv(65536):
        pass


def trickle(client):
    client.sendall(b"HTTP/1.1 200 OK\r\nX-Slow: ")
    while True:
        client.sendall(b"x")
        time.sleep(0.02)


@pytest.mark.parametrize("stage", ["handshake", "answer", "trickle"])
def test_every_stage_has_a_deadline(sim, connect, stage):
    serve = {
        "handshake": silent,
        "answer": with_tls(sim, silent),
        "trickle": with_tls(sim, trickle),
    }
    with server(serve[stage]) as port, pytest.raises(SalternError, match="did not answer"):
        connect(port=port, timeout=0.3).ping()


def test_a_server_that_is_no_vcenter(sim, connect):
    page = b"HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\n<html>"
    serve = with_tls(sim, lambda link: link.sendall(page))
    with server(serve) as port, pytest.raises(SalternError, match="no version of the vSphere API"):
        connect(port=port).ping()


def test_threads_and_processes_share_one_session(sim, connect, tmp_path):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: connect().ping(), range(8)))
    assert sim.stats()["logins"] == ["salt"]

    (file,) = (tmp_path / "cache").glob("*.json")
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert sim.login["password"] not in file.read_text()


def test_a_forked_child_leaves_the_parents_connection_alone(sim, connect):
    session = connect()
    session.ping()
    fork = multiprocessing.get_context("fork")
    children = [fork.Process(target=lambda: [session.ping() for _ in range(10)]) for _ in range(3)]
    for child in children:
        child.start()
    for _ in range(10):
        session.ping()
    for child in children:
        child.join()
    assert [child.exitcode for child in children] == [0, 0, 0]
    assert sim.calls() == {"RetrieveServiceContent": 1, "Login": 1, "CurrentTime": 41}


@pytest.mark.parametrize("damage", ["", "{", "[]", '{"format": 99}'])
def test_a_damaged_session_file_costs_one_login(sim, connect, tmp_path, damage):
    connect().ping()
    (file,) = (tmp_path / "cache").glob("*.json")
    file.write_text(damage)
    connect().ping()
    assert len(sim.stats()["logins"]) == 2


def test_an_expired_session_is_renewed_once_for_all(sim, connect):
    sessions = [connect() for _ in range(6)]
    hosts = [host_ref(session) for session in sessions]
    sim.expire()
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(host_ref, sessions)) == hosts
    assert len(sim.stats()["logins"]) == 2

    sim.expire()
    enter_maintenance(sessions[0], hosts[0])
    assert sim.read(H0, "runtime.inMaintenanceMode") is True


def test_it_recovers_from_an_outage(sim, connect):
    session = connect()
    session.ping()
    sim.stop()
    with pytest.raises(SalternError, match=r"cannot reach 127\.0\.0\.1"):
        session.ping()
    sim.start()
    session.ping()
    assert sim.sessions() == 1


def test_a_wrong_password_is_tried_once(sim, connect):
    for _ in range(3):
        with pytest.raises(SalternError, match="rejected the password of salt") as caught:
            connect(password="wrong-secret").ping()
    assert "wrong-secret" not in str(caught.value)
    assert len(sim.stats()["logins"]) == 1

    connect().ping()
    assert sim.sessions() == 1


def test_a_wrong_password_is_tried_again_after_the_back_off(sim, connect):
    def tries():
        with pytest.raises(SalternError, match="rejected"):
            connect(password="wrong", login_backoff=0.1).ping()
        return len(sim.stats()["logins"])

    assert tries() == 1
    eventually(lambda: tries() == 2, pause=0.05)


def test_no_password_is_tried_where_its_rejection_could_not_be_kept(sim, connect, tmp_path):
    (tmp_path / "cache").write_text("not a folder")
    with pytest.raises(SalternError, match="cannot keep the vSphere session in"):
        connect().ping()
    assert sim.calls() == {}


def test_of_several_passwords_the_one_that_worked_comes_first(sim, connect):
    session = connect(password=None, passwords=["old", sim.login["password"]])
    session.ping()
    sim.expire()
    session.ping()
    assert len(sim.stats()["logins"]) == 3


@pytest.mark.parametrize("mishap", [{"drop": True}, {"status": 503}])
def test_a_read_is_sent_again_but_a_write_is_not(sim, connect, mishap):
    session = connect()
    sim.inject("RetrievePropertiesEx", times=1, **mishap)
    host = host_ref(session)
    sim.inject("EnterMaintenanceMode_Task", times=1, **mishap)
    with pytest.raises(SalternError, match="may have taken effect, so it was not sent again"):
        enter_maintenance(session, host)
    calls = sim.calls()
    assert (calls["RetrievePropertiesEx"], calls["EnterMaintenanceMode_Task"]) == (2, 1)


def test_pages_are_followed_and_a_part_is_never_taken_for_the_whole(tmp_path):
    with Simulator(hosts=7, page=3) as sim:
        session = Session(config.of_proxy(sim.login, {}, {}).login(), tmp_path)
        assert len(InventoryTree(session, {}).within(HOST, {})) == 7
        assert sim.calls()["ContinueRetrievePropertiesEx"] >= 2

        sim.inject("ContinueRetrievePropertiesEx", fault="no more pages")
        with pytest.raises(SalternError, match="no more pages"):
            InventoryTree(session, {})
        assert sim.calls()["CancelRetrievePropertiesEx"] == 1
