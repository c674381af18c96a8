"""A generated estate, with the same layers written for tower, stack and reclass.

A minion loads 24 files: its region, ten shared ones, its system, its tier, three files for each
of its three services, a file for its team and its own. About a third are computed, by Jinja in
tower and stack and by references in reclass. Half of those compute values in a block of their
own, and half in the middle of static data.
"""

import json
import random

from support import write_tree

REGIONS = ["baltic", "alpine", "nordic", "iberia"]
TIERS = ["live", "test", "lab"]
SYSTEMS = {"Debian": "apt", "RedHat": "dnf"}
SERVICES = [f"service{number:02}" for number in range(36)]
SHARED = [f"shared{number}" for number in range(10)]
TEAMS = [f"team{number}" for number in range(8)]
PARTS = ["config", "limits", "monitoring"]
NOUNS = ["audit", "backup", "queue", "relay", "spool", "store", "token", "vault", "worker"]

COMPUTED = {
    "tower": """\
  host: {{ minion_id }}
  endpoint: https://LAYER.{{ tower.get('region:zone') }}/
  threads: {{ grains['num_cpus'] + 1 }}
  installer: {% if grains['os_family'] == 'Debian' %}apt{% else %}dnf{% endif %}
""",
    "stack": """\
  host: {{ minion_id }}
  endpoint: https://LAYER.{{ stack['region']['zone'] }}/
  threads: {{ __grains__['num_cpus'] + 1 }}
  installer: {% if __grains__['os_family'] == 'Debian' %}apt{% else %}dnf{% endif %}
""",
    "reclass": """\
  host: ${_reclass_:name:full}
  endpoint: https://LAYER.${region:zone}/
  threads: ${machine:threads}
  installer: ${system:installer}
""",
}

TOWER_TOP = """\
base:
  - region/{{ grains['region'] }}
  - shared/*
  - system/{{ grains['os_family'] }}
TIERS
  - tier/{tier}
SERVICES
  - team/{{ grains['team'] }}
  - host/{{ minion_id }}
"""

STACK_CONFIG = """\
region/{{ __grains__['region'] }}.yml
shared/*.yml
system/{{ __grains__['os_family'] }}.yml
tier/{{ minion_id.split('.')[1] }}.yml
{%- for service in __grains__['services'] %}
service/{{ service }}/*.yml
{%- endfor %}
team/{{ __grains__['team'] }}.yml
host/{{ minion_id }}.yml
"""


def config(dialect, root):
    """The value of the dialect's `ext_pillar` entry for a fleet below the root."""
    return {
        "tower": str(root / "tower/tower.sls"),
        "stack": str(root / "stack/stack.cfg"),
        "reclass": {"inventory_base_uri": str(root / "reclass"), "flavor": "kapicorp"},
    }[dialect]


def write_fleet(root, minions=1000, seed=1, dialects=("tower", "stack", "reclass")):
    """Write a tree per dialect and `minions.json` below the root. Return {minion id: grains}."""
    chance = random.Random(seed)
    layers = _layers(chance)
    fleet, headers = {}, {}
    for number in range(minions):
        region, tier = chance.choice(REGIONS), chance.choice(TIERS)
        name = f"host{number:05}.{tier}.{region}.example.net"
        fleet[name] = grains = {
            "id": name,
            "kernel": "Linux",
            "os_family": chance.choice(list(SYSTEMS)),
            "num_cpus": chance.choice([1, 2, 4, 12]),
            "region": region,
            "team": chance.choice(TEAMS),
            "services": sorted(chance.sample(SERVICES, 3)),
        }
        machine = f"machine:\n  threads: {grains['num_cpus'] + 1}\n  serial: SN{number:07}\n"
        layers[f"host/{name}"] = machine + _settings(chance, 2)
        headers[f"host/{name}"] = _node_header(grains, tier)

    files = {"minions.json": json.dumps(fleet)}
    for dialect in dialects:
        for layer, text in layers.items():
            text = text.replace("COMPUTED\n", COMPUTED[dialect].replace("LAYER", _key(layer)))
            if dialect == "reclass":
                body = "".join(f"  {line}\n" for line in text.splitlines())
                text = f"{headers.get(layer, '')}parameters:\n{body}"
                layer = layer.replace("host/", "nodes/") if layer in headers else f"classes/{layer}"
            files[f"{dialect}/{layer}.{'sls' if dialect == 'tower' else 'yml'}"] = text
    if "tower" in dialects:
        files["tower/tower.sls"] = _tower_top()
    if "stack" in dialects:
        files["stack/stack.cfg"] = STACK_CONFIG
    write_tree(root, files)
    return fleet


def _key(layer):
    return layer.replace("/", "-")


def _settings(chance, count):
    return "".join(
        f"  {chance.choice(NOUNS)}{number}:\n"
        f"    timeout: {chance.randrange(5, 9000)}\n"
        f"    verify: {chance.choice(['true', 'false'])}\n"
        f"    folders:\n      - /srv/{chance.choice(NOUNS)}/{chance.randrange(100)}\n"
        for number in range(count)
    )


def _layers(chance):
    layers = {}
    for number, name in enumerate(SHARED):
        computed = {0: "COMPUTED\n", 3: f"{name}_local:\nCOMPUTED\n"}.get(number % 5, "")
        layers[f"shared/{name}"] = f"# Holds for all.\n{name}:\n{_settings(chance, 13)}{computed}"
    for region in REGIONS:
        zone = f"region:\n  zone: {region}.example.net\n"
        layers[f"region/{region}"] = f"{zone}shared0:\n{_settings(chance, 5)}"
    for system, installer in SYSTEMS.items():
        layers[f"system/{system}"] = f"system:\n  installer: {installer}\n{_settings(chance, 8)}"
    for tier in TIERS:
        layers[f"tier/{tier}"] = f"tier: {tier}\nshared1:\n{_settings(chance, 8)}"
    for team in TEAMS:
        motd = f"motd: |\n  Managed by {team}.\n  Ask before you reboot.\n"
        layers[f"team/{team}"] = f"{motd}admins: [{team}-lead, {team}-oncall]\n"
    for number, service in enumerate(SERVICES):
        for part in PARTS:
            computed = f"{service}_local:\nCOMPUTED\n" if number % 2 else "COMPUTED\n"
            layers[f"service/{service}/{part}"] = (
                f"packages:\n  - {service}-{part}\n{service}:\n{_settings(chance, 10)}"
                + (computed if part == "config" else "")
            )
    return layers


def _node_header(grains, tier):
    classes = [
        f"region.{grains['region']}",
        *(f"shared.{name}" for name in SHARED),
        f"system.{grains['os_family']}",
        f"tier.{tier}",
        *(f"service.{service}.{part}" for service in grains["services"] for part in PARTS),
        f"team.{grains['team']}",
    ]
    return "".join(
        f"{key}:\n" + "".join(f"  - {name}\n" for name in names)
        for key, names in {"classes": classes, "applications": grains["services"]}.items()
    )


def _tower_top():
    tiers = (f"  - '*.{tier}.*':\n      - tier: {tier}" for tier in TIERS)
    services = (f"  - 'G@services:{name}':\n      - service/{name}/*" for name in SERVICES)
    return TOWER_TOP.replace("TIERS", "\n".join(tiers)).replace("SERVICES", "\n".join(services))
