"""kapicorp-reclass as an oracle, and random inventories to put to it."""

import os
import pickle
import subprocess
import sys

import yaml

from support import PEERS

# In a process of its own: Salt would load its own adapter if it could import `reclass`.
_ORACLE = """
import json, pickle, signal, sys
from reclass import get_storage
from reclass.core import Core
from reclass.settings import Settings

def plain(data):
    if isinstance(data, dict):
        return {key: plain(value) for key, value in data.items()}
    if isinstance(data, list):
        return [plain(item) for item in data]
    json.dumps(data)  # Refuses the internal objects that the peer sometimes leaves behind.
    return data

def node(name, options):
    root = options["inventory_base_uri"]
    compose = options.get("compose_node_name", False)
    # The peer never ends on some cycles, and eats memory meanwhile. The signal ends the process.
    signal.setitimer(signal.ITIMER_VIRTUAL, 10)
    try:
        storage = get_storage("yaml_fs", root + "/nodes", root + "/classes", compose)
        return plain(Core(storage, options.get("class_mappings"), Settings(options)).nodeinfo(name))
    except Exception as error:
        return type(error).__name__

pickle.dump([node(*job) for job in pickle.load(sys.stdin.buffer)], sys.stdout.buffer)
"""


def run_peer(*arguments, **options):
    environment = {**os.environ, "PYTHONPATH": str(PEERS / "reclass")}
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=environment, capture_output=True, check=True, **options)


def ask_peer(jobs):
    """For each (node, options): its nodeinfo, or the name of the exception."""
    return pickle.loads(run_peer("-c", _ORACLE, input=pickle.dumps(jobs)).stdout)


# A key's first letter is its type, and references point down the alphabet. Mostly: what is left
# to chance gives clashes, cycles and missing keys.
KEYS = ["a1", "a2", "b1", "b2", 80, "l1", "l2", "m1", "m2"]
SCALARS = ["x", "two words", "", 0, 7, 1.5, True, False, None, "$5", r"\${a1}", "a\\b", "}"]
FLAGS = [
    "allow_none_override",
    "allow_scalar_over_dict",
    "allow_scalar_over_list",
    "allow_list_over_scalar",
    "allow_dict_over_scalar",
    "ignore_class_notfound",
    "compose_node_name",
    "class_mappings_match_path",
]
QUERIES = [
    "$[ exports:a1 ]",
    "$[ +AllEnvs exports:m1 ]",
    "$[ +IgnoreErrors exports:b1 if exports:a1 != x ]",
    "$[ exports:l1 if exports:a1 == self:fixed:text or exports:b1 == 7 and exports:a2 != true ]",
    "$[ IF exports:b1 == 1.5 OR 7 == exports:a1 ]",
]
FIXED = {
    "fixed": {"text": "x", "key": "text", "class": "c0", "list": [{"k": 1}], "map": {"a1": 3}},
    "a1": "x",
    "a2": 7,
    "l1": [],
    "m1": {"a1": 1},
}


def _value(rng, key, depth):
    kind = str(key)[0] if rng.random() > 0.02 else rng.choice("alm")
    chance = rng.random()
    if kind == "m":
        if chance < 0.2:
            return rng.choice(
                ["${fixed:map}", "${m1}" if key == "m2" and not depth else "${fixed:map}"]
            )
        return _mapping(rng, depth + 1) if depth < 2 else {}
    if kind == "l":
        if chance < 0.2:
            return "${l1}" if key == "l2" and not depth else "${fixed:list}"
        return [_value(rng, rng.choice(["a1", "b1", "m1"]), 1) for _ in range(rng.randrange(3))]
    if chance < 0.3:
        names = ["fixed:text", "fixed:${fixed:key}", "fixed:list:0:k", "_reclass_:name:short"]
        names += ["a1", "a2", "m1:a1"] if kind == "b" else []
        name = "absent" if chance < 0.01 else rng.choice(names)
        return rng.choice(["@", "@", "<@>", "@@", "\\\\@", "\t@ \\$[x]"]).replace(
            "@", f"${{{name}}}"
        )
    return rng.choice(SCALARS)


def _mapping(rng, depth=0):
    prefixes = rng.choices(["", "~", "="], [90, 9, 1], k=4)
    keys = rng.sample(KEYS, rng.randrange(5))
    return {
        f"{prefix}{key}" if prefix else key: _value(rng, key, depth)
        for prefix, key in zip(prefixes, keys, strict=False)
    }


def _file(rng, parents):
    applications = ["web", "db", "ntp", "~web", "~db"]
    return {
        "classes": rng.sample(parents, min(len(parents), rng.randrange(4))),
        "applications": rng.choices(applications, k=rng.randrange(4)),
        "parameters": _mapping(rng),
        "exports": _mapping(rng) if rng.random() < 0.3 else None,
    }


def random_inventory(rng):
    """The files, the options and the names of the nodes."""
    options = {flag: True for flag in FLAGS if rng.random() < 0.3}
    options["strict_constant_parameters"] = rng.random() < 0.6
    options["class_mappings"] = ["* fixed", "n1* c1 g.c3", r"/n(\d)/ c\\1", "sub/* c2", "./* c0"]
    documents = {"classes/fixed.yml": {"parameters": FIXED}}
    names = ["ghost"] if options.get("ignore_class_notfound") else []
    for path in ["c0.yml", "c1.yaml", "c2/init.yml", "g/c3.yml", "g/c4.yml", "g.h/c5.yml"]:
        relative = {"g/c4.yml": [".c3", "..c1"], "g.h/c5.yml": ["..c4"]}.get(path, [])
        documents[f"classes/{path}"] = _file(rng, names + relative)
        names.append(path.partition(".y")[0].removesuffix("/init").replace("/", "."))
    nodes = []
    for path in ["n0", "n1.example.org", "sub/n2"]:
        node = documents[f"nodes/{path}.yml"] = _file(rng, [*names, "${fixed:class}"])
        node["environment"] = rng.choice([None, None, "lab"])
        if rng.random() < 0.3:
            node["parameters"].update(q1=rng.choice(QUERIES), q2=rng.choice(QUERIES))
        composed = options.get("compose_node_name")
        nodes.append(path.replace("/", ".") if composed else path.rpartition("/")[2])
    files = {path: yaml.safe_dump(data, sort_keys=False) for path, data in documents.items()}
    return files, options, nodes
