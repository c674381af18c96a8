"""SQL Server's and Oracle's real drivers, as far as they go with a socket and no server."""

import json
import os
import re
import socket
import ssl
import struct
import subprocess
import sys
import threading

import pytest

from saltern.compat.versions import MODERN
from support import PEERS, REPO
from support.providers import PASSWORD, certificate

# Discover, and then call Salt's own function as the hub would, but for the first query.
PROGRAM = """
import json, sys
block, function, *arguments = json.loads(sys.argv[1])
sys.path += sys.argv[3:]
import salt.config
from saltern.compat.hub.loaders import View
from saltern.compat.hub.stock import StockRuntime
from saltern.identities import identity
from saltern.identities.job import policy
from saltern.providers import mssql, oracle

opts = {**salt.config.DEFAULT_MINION_OPTS, "id": "a", "cachedir": sys.argv[2]}
opts["extension_modules"] = sys.argv[2]
provider = {"mssql": mssql.SQLServer, "oracle": oracle.Oracle}[block["proxytype"]](block, opts)
found = provider.discover()
answer = None
if function:
    shared = identity.shared_options(opts)
    runtime = StockRuntime(shared, policy, provider.stock_modules("db1"))
    runtime.loaders.bind(View(shared))
    runtime.serve(lambda: provider.stock_login(provider.settings("db1"), "db1", ""))
    try:
        answer = runtime.loaders.functions[function](*arguments)
    except Exception as error:
        answer = str(error)
print(json.dumps([found.members, found.failed, answer]))
"""


@pytest.fixture
def listener():
    """A socket that notes what each client says first, and then hangs up."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        seen = {"port": server.getsockname()[1], "said": [], "tls": None}

        def serve():
            while True:
                try:
                    client, _ = server.accept()
                except OSError:
                    return
                try:
                    client = seen["tls"].wrap_socket(client, True) if seen["tls"] else client
                    said = client.recv(4096)
                    # Oracle's CONNECT packet leaves a long address to the packet after it.
                    if said[4:5] == b"\x01" and seen["tls"] and b"(" not in said:
                        said += client.recv(4096)
                    seen["said"].append(said)
                except OSError:
                    pass
                client.close()

        threading.Thread(target=serve, daemon=True).start()
        yield seen
        server.shutdown(socket.SHUT_RDWR)


def with_library():
    return os.environ | {"PYTHONPATH": str(REPO / "_utils")}


def run(tmp_path, kind, server, *call):
    (tmp_path / "identities").mkdir(exist_ok=True)
    login = {"host": "127.0.0.1", "user": "salt", "password": PASSWORD, **server}
    request = [{"proxytype": kind, "connect_timeout": 5, "servers": {"db1": login}}, *call]
    return subprocess.run(
        [sys.executable, "-c", PROGRAM, json.dumps(request), tmp_path, PEERS / "databases"],
        env=with_library(),
        capture_output=True,
        text=True,
    )


def report(done):
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def encryption_of(prelogin):
    """The option ENCRYPTION of a TDS PRELOGIN packet: 0 is off, 1 on and 3 required."""
    assert prelogin[0] == 0x12
    options = {kind: place for kind, place, _ in struct.iter_unpack(">BHH", prelogin[8:23])}
    return prelogin[8 + options[1]]


@pytest.mark.parametrize("verify", [True, False])
def test_sql_server_is_asked_for_encryption_and_a_failure_is_no_removal(tmp_path, listener, verify):
    server = {"port": listener["port"], "verify_ssl": verify}
    # Salt 3008 has no module for SQL Server.
    call = [None] if MODERN else ["mssql.tsql_query", "SELECT 1"]
    members, failed, answer = report(run(tmp_path, "mssql", server, *call))
    assert (members, list(failed)) == ([], ["db1"])
    assert {encryption_of(said) != 0 for said in listener["said"] if said[0] == 0x12} == {verify}
    assert MODERN or "127.0.0.1" in str(answer)


def test_salts_oracle_module_connects_over_verified_tls(tmp_path, listener):
    (tmp_path / "other").mkdir()
    own, other = certificate(tmp_path), certificate(tmp_path / "other")
    listener["tls"] = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    listener["tls"].load_cert_chain(*own)
    server = {"port": listener["port"], "service": "ORCL"}
    call = ["oracle.run_query", "db1", "SELECT 1 FROM dual"]
    _, failed, answer = report(run(tmp_path, "oracle", server | {"ca_file": str(other[0])}, *call))
    assert "certificate verify failed" in failed["db1"] and "certificate verify failed" in answer
    assert listener["said"] == []
    _, failed, answer = report(run(tmp_path, "oracle", server | {"ca_file": str(own[0])}, *call))
    assert "DPY-" in failed["db1"] and "DPY-" in answer
    assert sum(b"(SERVICE_NAME=ORCL)" in said for said in listener["said"]) == 2, listener


# Make each provider, and ask for a function of its extension, where none of that is installed.
WITHOUT_EXTRAS = """
import json, sys
import salt.config
from saltern.compat.hub.stock import StockRuntime
from saltern.errors import SalternError
from saltern.identities import identity
from saltern.identities.job import policy
from saltern.providers import aws, devices, gcp, mssql, mysql, oracle, vcf, vmc

opts = {**salt.config.DEFAULT_MINION_OPTS, "id": "a", "cachedir": sys.argv[1]}
opts["extension_modules"] = sys.argv[1]
kinds = [aws.AWS, gcp.GCP, mssql.SQLServer, mysql.MySQL, oracle.Oracle]
for kind in [*kinds, vcf.NSX, vcf.Operations, vmc.VMC, devices.Devices]:
    try:
        stock = kind({kind.KEY: {"a": {"proxytype": "napalm"}}}, opts).stock_modules("a")
        runtime = StockRuntime(identity.shared_options(opts), policy, stock)
        print(json.dumps(runtime.loaders.functions.missing_fun_string("theirs.get")))
    except SalternError as error:
        print(json.dumps(str(error)))
"""


@pytest.mark.one_salt
def test_whatever_is_missing_gives_the_install_command(tmp_path):
    command = [sys.executable, "-c", WITHOUT_EXTRAS, tmp_path]
    done = subprocess.run(command, env=with_library(), capture_output=True, text=True)
    assert re.findall(rf"`{re.escape(sys.executable)} -m pip install (.*?)`", done.stdout) == [
        *("saltext-boto3", "google-auth", "pymssql", "'pymysql>=1.2' saltext-mysql", "oracledb"),
        *("saltext-vcf", "saltext-vcf", "saltext.vmware", "saltext-napalm"),
    ], done.stderr
