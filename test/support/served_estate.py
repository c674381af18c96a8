"""A master that deploys from a remote and runs Saltern's engine, without the bootstrap's cost."""

import json

from saltern.deploy import code
from support import eventually
from support.deploy import Deployment, make_remote
from support.identities import HubEstate


class ServedEstate(HubEstate):
    """The master trusts the parent `hub`. `self.deployment` pushes and refreshes."""

    def __init__(self, files=None, **options):
        super().__init__(parents=["hub"])
        folder = self.root / "master"
        own = json.loads((folder / "master").read_text())
        for name in ("file_roots", "pillar_roots", "module_dirs", "utils_dirs"):
            del own[name]
        make_remote(folder)
        self.deployment = Deployment(folder)
        engines = [*own["engines"], {"saltern_master": {}}]
        self.deployment.configure(**own | options | {"engines": engines})
        self.first = self.deployment.author.push("main", files)
        assert self.deployment.refresh()["result"]
        self.deployment.as_bootstrapped(sources=[])

    def start_master(self):
        super().start_master()
        eventually(lambda: code.running(self.deployment.site))
