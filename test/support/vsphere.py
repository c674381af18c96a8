"""A minion that runs the vSphere functions and states through Salt's loader, in this process."""

import contextlib
import getpass
import json

import salt.config
import salt.loader
import salt.state
import salt.template

from saltern.identities import call as hub_call
from saltern.vsphere.provider import VsphereProvider
from support import REPO

H0, H1, H2 = (f"DC0_C0_H{number}" for number in range(3))
VM0, VM1 = (f"DC0_C0_RP0_VM{number}" for number in range(2))
CLUSTER, DATACENTER = "DC0_C0", "DC0"
GRAINS = {
    "id": "admin1",
    "kernel": "Linux",
    "os": "Debian",
    "os_family": "Debian",
    "platform": "linux",
}


def minion_options(root, **more):
    return {
        "id": "admin1",
        "root_dir": str(root),
        "user": getpass.getuser(),
        "master": "127.0.0.1",
        "file_client": "local",
        "enable_fqdns_grains": False,
        "file_roots": {"base": [str(root / "states"), str(REPO / "states")]},
        "pillar_roots": {"base": [str(root / "pillar")]},
        "module_dirs": [str(REPO)],
        "states_dirs": [str(REPO / "_states")],
        **more,
    }


def ours(loader):
    return {name for name in loader if name.startswith(("vmware_", "storage_policy."))}


def writes(calls):
    """Of the simulator's counts, those of calls that change something."""
    reads = ("Retrieve", "ContinueRetrieve", "Fetch", "Login", "Logout", "CurrentTime")
    reads += ("Query", "fetch", "HostImageConfigGet", "DecodeLicense", "CreateImportSpec")
    reads += ("PbmRetrieve", "PbmQuery", "BackupFirmware", "Download", "GetCustomizationSpec")
    views = ("CreateContainerView", "DestroyView")
    return {name: count for name, count in calls.items() if not name.startswith(reads + views)}


class Minion:
    def __init__(self, root, **options):
        (root / "minion").write_text(json.dumps(minion_options(root, **options)))
        (root / "var/cache/salt/minion").mkdir(parents=True)
        self.opts = salt.config.minion_config(str(root / "minion"))
        self.opts["grains"] = dict(GRAINS)
        self._runs = {
            test: salt.state.State({**self.opts, "test": test}, initial_pillar={"loaded": True})
            for test in (False, True)
        }
        self.functions, self.states = self._runs[False].functions, self._runs[False].states

    def set(self, dunder, **values):
        """Change `__pillar__` or `__grains__` for all that is loaded."""
        for run in self._runs.values():
            for loader in (run.functions, run.states):
                loader.pack[dunder].update(values)

    def use(self, config):
        """Begin anew, with this as the pillar's `saltext.vmware`."""
        self._runs[True].states.pack["__context__"].clear()
        self.set("__pillar__", **{"saltext.vmware": config})

    def call(self, function, /, *args, **kwargs):
        """Return the result; `retcode` is then what the job's exit code would be."""
        context = self.functions.pack["__context__"]
        context["retcode"] = 0
        result = self.functions[function](*args, **kwargs)
        self.retcode = context["retcode"]
        assert _is_plain(result), result
        return result

    def apply(self, function, name, /, *, test=False, **arguments):
        module, _, fun = function.partition(".")
        low = {"state": module, "fun": fun, "name": name, "__id__": name, "__env__": "base"}
        result = self._runs[test].call({**low, "__sls__": "tests", **arguments})
        assert "Traceback" not in result["comment"], result["comment"]
        assert _is_plain(result["changes"]), result
        return result

    def render(self, path):
        """The states of an SLS file by ID, each as the arguments of `apply`."""
        run = self._runs[False]
        given = {name: run.functions.pack[f"__{name}__"] for name in ("pillar", "grains")}
        renderers = salt.loader.render(self.opts | given, run.functions)
        high = salt.template.compile_template(str(path), renderers, "jinja|yaml", [], [])
        found = {}
        for label, body in high.items():
            ((function, entries),) = body.items()
            arguments = {key: value for entry in entries for key, value in entry.items()}
            found[label] = function, arguments.pop("name", label), arguments
        return found

    @contextlib.contextmanager
    def as_identity(self, login, name):
        """Run as the hub would for the named object, in a job that targets every object."""
        block = {**login, "kinds": ["datacenter", "cluster", "esxi", "vm"]}
        provider = VsphereProvider(block, self.opts, {})
        found = provider.discover().members
        (own,) = (one for one in found if one.grains["name"] == name)
        batch = provider.batch([one.handle for one in found])
        call = hub_call.Call(f"vc1.{own.id}", own.handle, lambda: batch)
        token = hub_call.RUNNING.set(call)
        self.set("__grains__", name=name, platform=own.grains["platform"])
        try:
            yield call
        finally:
            hub_call.RUNNING.reset(token)
            self.set("__grains__", name=None, platform="linux")


def _is_plain(value):
    if type(value) is dict:
        return all(type(key) is str and _is_plain(inner) for key, inner in value.items())
    if type(value) is list:
        return all(map(_is_plain, value))
    return type(value) in (str, int, float, bool, type(None))
