"""Pillar compiles through Salt's loader, with this repository's modules or with the peers'."""

import copy
import itertools

import salt.config
import salt.loader
import salt.pillar
import salt.utils.dictupdate

from support import PEERS, REPO, write_tree

MINION = "web1.example.org"
GRAINS = {
    "id": MINION,
    "os": "Debian",
    "roles": ["web", "Cache"],
    "cpus": 4,
    "ipv4": ["192.0.2.7"],
    "disks": {"sda": {"kind": "ssd"}},
}
# Not the repository's root, where Salt would take `pillar` for `_pillar`.
OURS = {"module_dirs": [str(REPO / "states")], "utils_dirs": [str(REPO / "_utils")]}
# Salt's own stack needs no folder.
THEIRS = {
    "pillar_dirs": [str(PEERS / "tower/salt_tower/pillar")],
    "render_dirs": [str(PEERS / "tower/salt_tower/renderers")],
}
_LOADERS = itertools.count()


def master_options(root, modules=OURS, **options):
    return {
        **copy.deepcopy(salt.config.DEFAULT_MASTER_OPTS),
        "id": "master",
        "__role": "master",
        "interface": "127.0.0.1",
        "enable_fqdns_grains": False,
        "cachedir": str(root / "cache"),
        "extension_modules": str(root / "cache/extmods"),
        "utils_dirs": [],
        "file_roots": {"base": [str(root / "states")]},
        "pillar_roots": {"base": [str(root / "roots")]},
        "pillarenv": None,
        "saltenv": None,
        **modules,
        **options,
    }


class Site:
    """A folder of pillar trees, and the ways to compile it."""

    def __init__(self, root):
        self.root = root

    def write(self, files):
        write_tree(self.root, files)
        return self

    def roots(self, text):
        """Give every minion this ordinary pillar."""
        return self.write({"roots/top.sls": "base: {'*': [all]}", "roots/all.sls": text})

    def compile(self, *ext_pillar, minion=MINION, grains=GRAINS, pillarenv=None, **options):
        """The whole pillar, as a master's worker compiles it."""
        opts = master_options(self.root, ext_pillar=list(ext_pillar), **options)
        grains = copy.deepcopy(grains)
        return salt.pillar.Pillar(
            opts, grains, minion, "base", pillarenv=pillarenv
        ).compile_pillar()

    @property
    def tower(self):
        return {"tower": str(self.root / "tower.sls")}

    @property
    def stack(self):
        return {"stack": str(self.root / "stack.cfg")}


class Loaded:
    """The external pillars of one loader, to call many times. Exceptions come through."""

    def __init__(self, root, modules=OURS, **options):
        opts = master_options(root, modules, grains=copy.deepcopy(GRAINS), **options)
        functions = salt.loader.minion_mods(opts, whitelist=["test", "grains"])
        # Loaders with one base name share their modules, and with those their options.
        name = f"salt.loaded{next(_LOADERS)}"
        self._pillars = salt.loader.pillars(opts, functions, loaded_base_name=name)
        origin = self._pillars._dict["stack.ext_pillar"].__module__
        assert (".ext." in origin) == (modules is OURS), origin

    def __call__(self, name, *args, incoming=None, minion=MINION, **kwargs):
        incoming = copy.deepcopy(incoming or {})
        result = self._pillars[name](minion, incoming, *map(str, args), **kwargs)
        return salt.utils.dictupdate.merge(incoming, result)
