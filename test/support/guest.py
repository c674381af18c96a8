"""The guest of a simulated VM, which has none: it runs what cloud-init would find in guestinfo."""

import base64
import os
import subprocess

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from pyVmomi import vim

from support import eventually, write_tree

STAND_INS = {
    "bin/systemctl": '#!/bin/sh\necho "$*" >>"$SALT_CONFIG_DIR/systemctl.log"\nexit "$SYSTEMCTL"\n',
    "bin/vmware-rpctool": '#!/bin/sh\necho "$1" >>"$SALT_CONFIG_DIR/rpctool.log"\n',
}


def public_key(bits=2048):
    form = serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
    return rsa.generate_private_key(65537, bits).public_key().public_bytes(*form).decode().strip()


KEYS = [public_key() for _ in range(2)]


class Guest:
    def __init__(self, sim, name, folder=None):
        """`folder` stands for /etc/salt. The minion's `pki_dir` must lie inside it."""
        self._sim, self._name, self._folder = sim, name, folder

    def is_running(self):
        return self._sim.read(self._name, "runtime.powerState") == "poweredOn"

    def settings(self):
        return {one.key: one.value for one in self._sim.read(self._name, "config.extraConfig")}

    def document(self, name):
        settings = self.settings()
        assert settings[f"guestinfo.{name}.encoding"] == "base64"
        return base64.b64decode(settings[f"guestinfo.{name}"]).decode()

    def set(self, **settings):
        options = [vim.option.OptionValue(key=key, value=value) for key, value in settings.items()]
        self._sim.call(self._name, "ReconfigVM_Task", spec=vim.vm.ConfigSpec(extraConfig=options))

    def publish(self, key):
        self.set(**{"guestinfo.saltern.key": base64.b64encode(key.encode()).decode()})

    def boot(self, start_minion=None):
        """Run the vendor data. Without `start_minion`, the guest has no such service."""
        eventually(self.is_running)
        folder, script = self._folder, self.document("vendordata")
        assert f"\npki={folder}/" in script, "it would delete this machine's own key"
        write_tree(folder, STAND_INS)
        for name in STAND_INS:
            (folder / name).chmod(0o755)
        env = {"PATH": f"{folder}/bin:{os.environ['PATH']}", "SALT_CONFIG_DIR": str(folder)}
        env["SYSTEMCTL"] = "0" if start_minion else "5"
        with subprocess.Popen(["sh", "-c", script], env=env) as shell:
            try:
                if start_minion:
                    log = folder / "systemctl.log"
                    eventually(lambda: log.exists() and "--now salt-minion" in log.read_text())
                    start_minion()
                shell.wait(200)
            finally:
                shell.kill()
        command, key, value = (folder / "rpctool.log").read_text().strip().split(" ", 2)
        assert command == "info-set"
        self.set(**{key: value})
