"""A simulated vCenter or ESXi host on loopback."""

import hashlib
import http.client
import json
import ssl
import subprocess
import tempfile
from pathlib import Path

from pyVim.connect import Disconnect, SmartConnect
from pyVmomi import vim, vmodl

from saltern.sandbox import simulator
from support import REPO, eventually

# What a host that is yet to be added shows to the vCenter.
NEW_HOST_CERTIFICATE = ssl.DER_cert_to_PEM_cert(b"a new host")
NEW_HOST_THUMBPRINT = hashlib.sha1(b"a new host").digest().hex(":").upper()


class Simulator:
    """Serves inside a `with` block. The options are the flags in test/simulator/main.go.

    The inventory is DC0, its cluster DC0_C0, the hosts DC0_C0_H0 and on, and the running VMs
    DC0_C0_RP0_VM0 and on, one to a host. With `esx=True` the host is localhost.localdomain.
    """

    def __init__(self, **options):
        self._options = {"user": simulator.USER, "password": simulator.PASSWORD, **options}
        self._folder = tempfile.TemporaryDirectory(prefix="sim")
        self.ca_file = str(Path(self._folder.name, "simulator.crt"))
        self.port = 0
        self._process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        self._folder.cleanup()

    def start(self):
        """Start, or start again on the same port and certificate, with the first inventory."""
        # For a moment someone's outgoing connection may hold the port.
        eventually(self._launch if self.port else lambda: self._launch(last_try=True))

    def _launch(self, last_try=False):
        options = {**self._options, "folder": self._folder.name, "port": self.port}
        log = Path(self._folder.name, "log")
        with log.open("a") as errors:
            self._process = subprocess.Popen(
                [simulator.build(REPO), *(f"-{name}={value}" for name, value in options.items())],
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
            )
        line = self._process.stdout.readline()
        if not line.startswith("ready"):
            self.stop()
            assert not last_try, log.read_text()
            return False
        self.port = int(line.rpartition(":")[2])
        self.login = {
            "host": "127.0.0.1",
            "port": self.port,
            "user": options["user"],
            "password": options["password"],
            "ssl_thumbprint": simulator.thumbprint(self.port),
        }
        return True

    def stop(self):
        if self._process:
            self._process.kill()
            self._process.communicate()
            self._process = None

    def calls(self):
        """SOAP calls by method since the last look."""
        return self._control("GET", "/calls")

    def stats(self):
        """Open `sessions`, the users of all `logins` tried, the `peak` of writes at once, and the
        SHA-256 of the `uploads`."""
        return self._control("GET", "/stats")

    def tags(self):
        """The `categories` and `tags` by name, and the tags of the `objects` that have any."""
        return self._control("GET", "/tags")

    def policies(self):
        """The rules of each storage policy, as [namespace, name, value]."""
        return self._control("GET", "/policies")

    def sessions(self):
        return self.stats()["sessions"]

    def expire(self):
        """End every session."""
        self._control("POST", "/expire")

    def inject(self, method, **rule):
        """Make a method, or with "*" every write, misbehave until `heal`.

        `on` names one object, and `times` limits the rule. Give `fault` or `task_fault` a
        message, `delay` or `task_delay` seconds, `status` an HTTP status, or `drop=True` to cut
        the connection after the work is done.
        """
        self._control("POST", "/inject", {"method": method, **rule})

    def heal(self):
        self.inject("")

    def using(self, name, work):
        """Hand the named object to `work` through pyvmomi, as another administrator would.

        This logs in and out, which shows in `calls` and in the `logins` of `stats`.
        """
        instance = SmartConnect(
            host="127.0.0.1",
            port=self.port,
            user=self.login["user"],
            pwd=self.login["password"],
            sslContext=ssl.create_default_context(cafile=self.ca_file),
        )
        try:
            return work(_find(instance.content, name))
        finally:
            Disconnect(instance)

    def call(self, name, method, /, **arguments):
        """Call a method of the named object, behind Salt's back. Its task must succeed."""

        def work(found):
            result = getattr(found, method)(**arguments)
            assert not isinstance(result, vim.Task) or result.info.state == "success", result.info

        self.using(name, work)

    def read(self, name, path):
        """A property of the named object as pyvmomi reads it, or None without such an object."""

        def work(found):
            return found and property_of(found, path)

        return self.using(name, work)

    def _control(self, verb, path, body=None):
        context = ssl.create_default_context(cafile=self.ca_file)
        connection = http.client.HTTPSConnection("127.0.0.1", self.port, context=context)
        try:
            connection.request(verb, path, body and json.dumps(body))
            response = connection.getresponse()
            text = response.read()
        finally:
            connection.close()
        assert response.status == 200, text
        return json.loads(text or "null")


def property_of(found, path):
    """One property, without the whole of `config` around it, which pyvmomi is slow to parse."""
    specs = vmodl.query.PropertyCollector
    spec = specs.FilterSpec(
        objectSet=[specs.ObjectSpec(obj=found)],
        propSet=[specs.PropertySpec(type=type(found), pathSet=[path])],
    )
    collector = vim.ServiceInstance("ServiceInstance", found._stub).content.propertyCollector
    (entry,) = collector.RetrieveContents([spec])
    assert not entry.missingSet, entry.missingSet
    return next((value.val for value in entry.propSet), None)


def _find(content, name):
    """The named object, by name or id; the root folder for None."""
    if name is None:
        return content.rootFolder
    view = content.viewManager.CreateContainerView(content.rootFolder, [], True)
    listed = [content.rootFolder, *view.view]
    # The simulator's views do not look into a datastore cluster.
    for pod in [found for found in listed if isinstance(found, vim.StoragePod)]:
        listed += property_of(pod, "childEntity") or []
    specs = vmodl.query.PropertyCollector
    spec = specs.FilterSpec(
        objectSet=[specs.ObjectSpec(obj=found) for found in listed],
        propSet=[specs.PropertySpec(type=vim.ManagedEntity, pathSet=["name"])],
    )
    view.Destroy()
    result = content.propertyCollector.RetrieveContents([spec])
    named = [
        entry.obj
        for entry in result
        if name in (entry.obj._moId, *(value.val for value in entry.propSet))
    ]
    # A standalone host shares its name with the ComputeResource around it.
    return min(named, key=lambda found: not isinstance(found, vim.HostSystem), default=None)
