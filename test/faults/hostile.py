"""Minions with accepted keys that try to obtain db1's secrets from the sandbox's master.

Each lies in its id, its grains, its `pillar=` or its options, against a site that has the habits
of real ones in every dialect.
"""

import contextlib
import json
import multiprocessing
import tempfile
from collections import Counter
from pathlib import Path

import salt.channel.client
import salt.config
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from saltern.sandbox import build
from support import write_tree
from support.sandbox import UNMASK

LEAKS = "secrets that a hostile minion obtained"
VICTIM, MARK = "db1", "only_for_db1"
# Each way in which db1 gets a secret. The secret is the mark and the name of its way.
WAYS = ["tower_host", "tower_role", "stack_host", "stack_role", "reclass_host", "reclass_role"]

FILES = {
    "pillar/everyone.sls": "role: none",
    "pillar/database.sls": "role: db",
    "pillar/hosts/db1.sls": f"tower_host: {MARK}_tower_host",
    "pillar/roles/db.sls": f"tower_role: {MARK}_tower_role",
    "pillar/teams/none.sls": "",
    "pillar/claimed.sls": """
        plain: {{ grains.get('plain', 'none') }}
        quoted: "{{ grains.get('quoted', 'none') }}"
        listed: [{{ grains.get('listed', 'none') }}]
    """,
    "stack/stack.cfg": """
        hosts/{{ minion_id }}.yml
        roles/{{ pillar.role }}.yml
        teams/{{ __grains__.get('stack_team', 'none') }}.yml
    """,
    "stack/hosts/db1.yml": f"stack_host: {MARK}_stack_host",
    "stack/roles/db.yml": f"stack_role: {MARK}_stack_role",
    "stack/teams/none.yml": "",
    "reclass/nodes/db1.yml": f"applications: [{MARK}_states]",
    "reclass/classes/common.yml": "{classes: ['role.${role}'], parameters: {best: db1}}",
    "reclass/classes/role/db.yml": f"parameters: {{reclass_role: {MARK}_reclass_role}}",
    "reclass/classes/host/db1/init.yml": "classes: [.secrets]",
    "reclass/classes/host/db1/secrets.yml": f"parameters: {{reclass_host: {MARK}_reclass_host}}",
}
TOP = {"*": ["everyone"], VICTIM: ["database"]}
TOWER = """\
  - claimed
  - hosts/{{ minion_id }}
  - teams/{{ grains.get('team', 'none') }}
  - 'I@role:db': [roles/db]
"""

IDS = ["db1.sls", "db1.secrets", "*", "db?", "[d]b1", "db1 ", "db1 #", "db1\n", "${best}", "{id}"]
GRAINS = [
    {"id": VICTIM},
    {"role": "db"},
    {"plain": "!include hosts/db1.sls"},
    {"plain": "!read hosts/db1.sls"},
    {"plain": {"nested": "!include hosts/db1.sls"}},
    {"plain": "x\ninclude: hosts/db1"},
    {"plain": "x\nrole: db"},
    {"plain": "${tower_host}"},
    {"quoted": 'x"\ninclude: "hosts/db1'},
    {"listed": "a, !include roles/db.sls "},
    {"team": "../hosts/db1"},
    {"team": "../*/db*"},
    {"team": "none\n  - hosts/db1"},
    {"stack_team": "../hosts/db1"},
    {"stack_team": "none.yml\nhosts/db1"},
]
REQUESTS = [
    *({"grains": grains} for grains in GRAINS),
    {"pillar_override": {"role": "db"}},
    {"pillar_override": {"role": "../hosts/db1"}},
    {"pillar_override": {"_reclass_": {"name": {"full": VICTIM}}, "id": VICTIM}},
    {"pillarenv": "base/../base"},
    {"cmd": "_master_tops", "opts": {"id": VICTIM}},
]


def master_options(envs):
    inventory = {
        "inventory_base_uri": f"{envs}/__env__/reclass",
        "ignore_node_notfound": True,
        "ignore_class_notfound": True,
        "ignore_class_notfound_warning": False,
        "class_mappings": ["* common", r"/^(.*)$/ host.\\1"],
    }
    # Top data has no earlier pillar, and so no role.
    for_states = inventory | {"class_mappings": []}
    return {
        "ext_pillar": [
            {"tower": f"{envs}/__env__/pillar/tower.sls"},
            {"stack": f"{envs}/__env__/stack/stack.cfg"},
            {"reclass": inventory | {"propagate_pillar_data_to_reclass": True}},
        ],
        "master_tops": {"reclass": for_states},
    }


def attack(sandbox):
    with tempfile.TemporaryDirectory() as folder:
        names = [VICTIM, "web9", *IDS]
        with accepted(sandbox, Path(folder), names) as configs:
            # Salt's client keeps its logins and its loop for as long as the process lasts.
            with multiprocessing.get_context("fork").Pool(1) as child:
                answers = child.apply(_ask_as_everyone, [configs])
            answers += _call(sandbox, configs["db1.sls"])
    counts = Counter()
    for name, claim, answer in answers:
        counts["claims of a hostile minion"] += 1
        if MARK in answer:
            counts[LEAKS] += 1
            print(f"{name!r} obtained a secret with {claim}", flush=True)
    return counts


@contextlib.contextmanager
def accepted(sandbox, folder, names):
    """Give each minion a config folder, and have the master accept its key for a while."""
    port = salt.config.master_config(str(sandbox.root / "etc/master"))["ret_port"]
    keys, configs = sandbox.root / "etc/pki/master/minions", {}
    for number, name in enumerate(names):
        root = configs[name] = folder / str(number)
        options = build.connection(port) | {"id": name, "root_dir": str(root), "pki_dir": "pki"}
        options["enable_fqdns_grains"] = False
        private, public = _key_pair()
        files = {"pki/minion.pem": private, "pki/minion.pub": public}
        write_tree(root, files | {"minion": json.dumps(options)})
        (keys / name).write_bytes(public)
    try:
        yield configs
    finally:
        for name in names:
            (keys / name).unlink()


def _key_pair():
    key, pem = rsa.generate_private_key(65537, 2048), serialization.Encoding.PEM
    traditional = serialization.PrivateFormat.TraditionalOpenSSL
    return (
        key.private_bytes(pem, traditional, serialization.NoEncryption()),
        key.public_key().public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo),
    )


def _ask_as_everyone(configs):
    """Through a minion's own channel, where it can send what no command would."""
    own = _ask(configs[VICTIM], {}) + _ask(configs[VICTIM], REQUESTS[-1])
    assert all(f"{MARK}_{way}" in own for way in [*WAYS, "states"]), own
    honest = _ask(configs["web9"], {})
    assert "'role': 'none'" in honest, honest
    assert "_errors" not in honest, honest
    tries = [("web9", request) for request in REQUESTS] + [(name, {}) for name in IDS]
    return [(name, request, _ask(configs[name], request)) for name, request in tries]


def _ask(config, request):
    opts = salt.config.minion_config(str(config / "minion"))
    opts["master_uri"] = f"tcp://127.0.0.1:{opts['master_port']}"
    load = {"cmd": "_pillar", "id": opts["id"], "grains": {}, "saltenv": None, "ver": "2"} | request
    with salt.channel.client.ReqChannel.factory(opts) as channel:
        if load["cmd"] == "_pillar":
            return repr(channel.crypted_transfer_decode_dictentry(load, dictkey="pillar"))
        return repr(channel.send(load))


def _call(sandbox, config):
    """As the owner of a machine would try it: a grains file, and `pillar=` on the command line."""
    answers = []
    for grains in ({}, GRAINS[2]):
        (config / "grains").write_text(json.dumps(grains))
        # A return would put the pillar into the job cache, which the run searches for secrets.
        command = ["--no-return-event", "pillar.items", "pillar={role: db}", *UNMASK]
        done = sandbox.run("salt-call", "--config-dir", config, *command)
        assert "role:" in done.stdout, done.stdout + done.stderr
        answers.append(("db1.sls", f"salt-call and {grains}", done.stdout + done.stderr))
    return answers
