"""Returns of highstates as minions send them, and a Redis to keep their records in."""

import contextlib
import subprocess
import tempfile

from support import eventually
from support.estate import free_port, listens


def state(name, sls="ntp", result=True, commit=None, **more):
    facts = {
        "name": f"/etc/{name}.conf",
        "result": result,
        "changes": {},
        "comment": f"File /etc/{name}.conf is in the correct state",
        "__sls__": sls,
        "__id__": name,
        "__run_num__": 0,
        "start_time": "12:00:00.000000",
        "duration": 1.5,
        **({"__commit__": commit} if commit else {}),
    }
    return {f"file_|-{name}_|-{facts['name']}_|-managed": facts | more}


def job(result, *arguments, minion="web1", function="state.apply", jid="20260101120000000000"):
    load = {"cmd": "_return", "id": minion, "jid": jid, "fun": function, "retcode": 0}
    return load | {"fun_args": list(arguments), "return": result}


@contextlib.contextmanager
def redis():
    """Yield the master options that use it. Its client is the peer `redis`."""
    port = free_port()
    command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as server,
    ):
        try:
            eventually(lambda: listens(port), pause=0.05)
            yield {"cache": "redis", "cache.redis.host": "127.0.0.1", "cache.redis.port": port}
        finally:
            server.kill()
