"""A masterless minion that runs through Salt's loader in this process, or as `salt-call`."""

import getpass
import json
import shlex
import subprocess
import sys
from dataclasses import dataclass

import salt.config
import salt.loader
import salt.pillar

from support import REPO, write_tree

DEBIAN = {"kernel": "Linux", "os": "Debian", "os_family": "Debian", "osrelease": "12"}
# Salt 3006 on the oldest Python that a minion may have. bin/test installs it.
OLD_PYTHON = REPO / ".venv-py39/bin/python"


@dataclass
class Answer:
    """What one `salt-call` did."""

    code: int
    out: str
    log: str
    imported: list

    @property
    def value(self):
        assert self.out.strip(), self.log
        return json.loads(self.out)["local"]


class Site:
    """`files` are named `states/...` and `pillar/...`; `extmods/...` are as good as synced."""

    user = getpass.getuser()

    def __init__(self, root, files, *, gate=True, grains=None, **options):
        self.root = write_tree(root, files)
        self.grains = {"id": "web1", **DEBIAN, "platform": "linux", **(grains or {})}
        options = {
            "id": "web1",
            "root_dir": str(root),
            "user": self.user,
            "master": "127.0.0.1",
            "file_client": "local",
            "enable_fqdns_grains": False,
            "file_roots": {"base": [str(root / "states")]},
            "pillar_roots": {"base": [str(root / "pillar")]},
            "extension_modules": "/extmods",  # Salt puts `root_dir` before it.
            "module_dirs": [str(REPO)] if gate else [],
            # Under `module_dirs` Salt would take the repository's `states` for its `_states`.
            "states_dirs": [str(REPO / "_states")] if gate else [],
            **options,
        }
        self.config = root / ("gated" if gate else "plain")
        write_tree(self.config, {"minion": json.dumps(options)})
        self._opts = None

    @classmethod
    def fresh(cls, root, files, **options):
        """A minion that has none of Saltern's code until it syncs."""
        roots = {"base": [str(root / "states"), str(REPO / "states")]}
        return cls(root, files, gate=False, **{"file_roots": roots, **options})

    @property
    def opts(self):
        if self._opts is None:
            opts = salt.config.minion_config(str(self.config / "minion"))
            (self.root / "var/cache/salt/minion").mkdir(parents=True, exist_ok=True)
            opts["grains"] = self.grains
            opts["pillar"] = salt.pillar.Pillar(opts, self.grains, "web1", None).compile_pillar()
            self._opts = opts
        return self._opts

    @property
    def functions(self):
        """A new loader each time: on 3008 a module keeps the options of the last to load it."""
        return salt.loader.minion_mods(self.opts, utils=salt.loader.utils(self.opts))

    def our_functions(self, kind):
        """The names of this repository's functions of the kind "modules" or "states"."""
        return set(salt.loader.LazyLoader([str(REPO / f"_{kind}")], self.opts, tag=kind))

    def call(self, name, /, *args, **kwargs):
        """Call a function as a job does, through the default executor."""
        functions = self.functions
        execute = salt.loader.executors(self.opts, functions)["direct_call.execute"]
        return execute(self.opts, {"fun": name}, functions[name], args, kwargs)

    def apply(self, sls, **kwargs):
        return by_id(self.call("state.sls", sls, concurrent=True, **kwargs))

    def salt_calls(self, *calls, python=sys.executable, env=None, hidden=()):
        """Run a real `salt-call` with each string of arguments, and return their Answers."""
        calls = [shlex.split(call) for call in calls]
        request = json.dumps({"config": str(self.config), "calls": calls, "hidden": hidden})
        # As text, since the script's own folder must not get on the path.
        argv = [python, "-c", (REPO / "test/support/salt_calls.py").read_text()]
        done = subprocess.run(
            argv, input=request, cwd=self.root, env=env, capture_output=True, text=True, timeout=400
        )
        assert done.returncode == 0, done.stderr
        return [Answer(**json.loads(line)) for line in done.stdout.splitlines()]

    def salt_call(self, *args):
        """Return the exit code and the return of a real `salt-call`."""
        (answer,) = self.salt_calls(shlex.join(map(str, args)))
        return answer.code, answer.value


def by_id(result):
    """The returns of a state run by their IDs."""
    assert isinstance(result, dict), result
    return {tag.split("_|-")[1]: state for tag, state in result.items()}


def results(run):
    return {name: state["result"] for name, state in run.items()}


def warnings(run):
    return [warning for state in run.values() for warning in state.get("warnings", ())]
