"""A real SSH server on loopback, which runs commands as the user of the tests."""

import asyncio
import contextlib
import getpass
import json
import os
import subprocess
import sysconfig
import threading

import asyncssh

from support.estate import free_port


@contextlib.contextmanager
def roster_on_loopback(folder):
    """Yield the flags with which salt-ssh reaches it as `target`."""
    key, port = folder / "key", free_port()
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    env = {"PATH": f"{sysconfig.get_path('scripts')}:{os.environ['PATH']}", "HOME": str(folder)}

    async def shell(client):
        pipes = dict.fromkeys(("stdout", "stderr"), subprocess.PIPE)
        child = await asyncio.create_subprocess_shell(
            client.command, env=env, cwd=folder, stdin=subprocess.DEVNULL, **pipes
        )
        output, errors = await child.communicate()
        client.stdout.write(output)
        client.stderr.write(errors)
        client.exit(child.returncode)

    async def listen():
        keys = {"server_host_keys": [key], "authorized_client_keys": f"{key}.pub"}
        files = {"sftp_factory": True, "allow_scp": True}
        return await asyncssh.listen(
            "127.0.0.1", port, process_factory=shell, encoding=None, **keys, **files
        )

    target = {
        "host": "127.0.0.1",
        "port": port,
        "user": getpass.getuser(),
        "priv": str(key),
        "ssh_options": [f"UserKnownHostsFile={folder / 'known_hosts'}"],
        "thin_dir": str(folder / "thin"),
        "minion_opts": {"enable_fqdns_grains": False, "master": "127.0.0.1"},
    }
    (folder / "known_hosts").write_text(f"[127.0.0.1]:{port} {(folder / 'key.pub').read_text()}")
    (folder / "roster").write_text(json.dumps({"target": target}))
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    listener = asyncio.run_coroutine_threadsafe(listen(), loop).result()
    try:
        log = f"--log-file={folder / 'log'}"
        yield [f"--roster-file={folder / 'roster'}", f"--priv={key}", log]
    finally:
        loop.call_soon_threadsafe(listener.close)
        loop.call_soon_threadsafe(loop.stop)
