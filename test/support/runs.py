"""A master that serves pushed commits, one of plain Salt beside it, and a count of round trips."""

import contextlib
import json
import socket
import threading
import time

import salt.config

from saltern import master
from support import REPO, write_tree
from support.estate import Estate, free_port
from support.repository import Author, commit_all, git, snapshot


class _Master(Estate):
    def config(self):
        return json.loads((self.root / "master/master").read_text())

    def add_root(self, env, folder):
        config = self.config()
        config["file_roots"].setdefault(env, []).append(str(folder))
        self.configure("master", "master", config)


class Served(_Master):
    """A master with the roots and the code of a bootstrapped one. Nothing refreshes but `push`."""

    def __init__(self, files, **options):
        super().__init__()
        self.envs = self.root / "envs"
        git(self.root, "clone", "-q", "--bare", snapshot(self.root / "seed"), "origin.git")
        self.author = Author(self.root / "origin.git", self.root / "author")
        own = {
            kind: {env: [f"{self.envs}/{env}/{root}"] for env in ("base", "__env__")}
            for kind, root in (("file_roots", ".states"), ("pillar_roots", ".pillar"))
        }
        own |= {"saltern.envs": str(self.envs), "saltern.remote": str(self.root / "origin.git")}
        self.configure("master", "master", self.config() | own | {"saltern.gate": False} | options)
        self.push(files)

    @property
    def commit(self):
        return (self.envs / "base").resolve().name

    def push(self, files, branch="main"):
        self.author.push(branch, files)
        self.refresh()

    def push_working_tree(self):
        commit_all(self.author.folder)
        git(self.author.folder, "push", "-q", "origin", "HEAD:main")
        self.refresh()

    def refresh(self):
        opts = salt.config.master_config(str(self.root / "master/master"))
        # On another port it finds no master, and so waits for no minion's pillar.
        report = master.refresh({**opts, "ret_port": free_port()})
        assert report["result"] and "refused" not in report, report


class Plain(_Master):
    """Salt as it comes, with the same files."""

    def __init__(self, files, **options):
        super().__init__(packed=False)
        config = self.config()
        config["file_roots"]["base"].remove(str(REPO / "states"))
        del config["module_dirs"], config["utils_dirs"]
        self.configure("master", "master", config | options)
        write_tree(self.root, files)


class Relay:
    """Stands in front of a master's port. A round trip is an answer that follows a question."""

    def __init__(self, port):
        self.trips, self.received, self.delay = 0, 0, 0.0
        self._master, self._server = port, socket.create_server(("127.0.0.1", 0))
        self.port = self._server.getsockname()[1]
        threading.Thread(target=self._serve, daemon=True).start()

    def _serve(self):
        while True:
            minion, _ = self._server.accept()
            with contextlib.suppress(OSError):
                ends, asked = (minion, socket.create_connection(("127.0.0.1", self._master))), []
                for source, sink in ends, ends[::-1]:
                    arguments = source, sink, asked, sink is minion
                    threading.Thread(target=self._copy, args=arguments, daemon=True).start()

    def _copy(self, source, sink, asked, is_answer):
        with contextlib.suppress(OSError), sink:
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(2**16):
                if not is_answer:
                    asked[:] = [True]
                elif asked:
                    asked.clear()
                    self.trips += 1
                    time.sleep(self.delay)
                self.received += len(data) * is_answer
                sink.sendall(data)
            sink.shutdown(socket.SHUT_RDWR)


class Caller:
    """A minion that `salt-call` runs, through a relay. Its states write below `target`."""

    def __init__(self, estate, name="web1", **options):
        self.estate, self.name, self.relay = estate, name, Relay(estate.port)
        self.target = estate.root / name / "target"
        self.cache = estate.root / name / "var/cache/salt/minion"
        grains = {"target": str(self.target), "roles": ["role1", "role5"]}
        own = {"master_port": self.relay.port, "pillarenv_from_saltenv": True, "grains": grains}
        self.options = own | options
        estate.configure_minion(name, self.options)

    def call(self, *arguments):
        done = self.estate.run("salt-call", "--out=json", *arguments, on=self.name)
        assert done.stdout.startswith("{"), done.stdout + done.stderr
        self.log = done.stderr
        return json.loads(done.stdout)["local"]

    def written(self):
        paths = (path for path in self.target.rglob("*") if not path.is_dir())
        return {
            str(path.relative_to(self.target)): (path.lstat().st_mode, path.read_bytes())
            for path in paths
        }
