"""What the platform check adds to a 500-state highstate and to a pillar compile.

Two minions apply the same converged states in turns, masterless and then through a real master.
One syncs the gate's renderers and executor at each highstate, and the other syncs nothing.
"""

import argparse
import json
import shutil
import statistics
import time

import salt.client
import salt.pillar
import salt.version

from support import REPO, write_tree
from support.estate import Estate
from support.platforms import Site

FILES, STATES_PER_FILE = 50, 10
FORMULA = """
    # platforms: [linux]
    {%- for number in range(COUNT) %}
    {{ sls }}_{{ number }}:
      file.managed:
        - name: {{ opts.root_dir }}/managed/{{ sls }}/{{ number }}.conf
        - contents: {{ grains.os }} {{ number }}
        - makedirs: true
        - mode: '0644'
    {%- endfor %}
    """.replace("COUNT", str(STATES_PER_FILE))
NAMES = [f"formula_{number}" for number in range(FILES)]


def copy_gate(root):
    """Only the gate: the rest of the repository's code costs the same with it or without."""
    shutil.copytree(REPO / "_executors", root / "_executors")
    (root / "_renderers").mkdir()
    for path in (REPO / "_renderers").iterdir():
        if path.name == "_saltern_platforms":
            shutil.copytree(path, root / "_renderers" / path.name)
        elif path.is_file() and "_saltern_gate" in path.name + path.read_text():
            shutil.copy(path, root / "_renderers")


def compare(title, run, rounds, clock=time.process_time):
    """Time `run` for each side in alternating order, after two rounds that warm up."""
    seconds = {"plain": [], "gated": []}
    for number in range(rounds + 2):
        for side in sorted(seconds, reverse=number % 2):
            start = clock()
            run(side)
            seconds[side].append(clock() - start)
    plain, gated = seconds["plain"][2:], seconds["gated"][2:]
    # Neighbouring runs share the machine's mood, so compare them in pairs.
    added = [(after - before) * 1000 for before, after in zip(plain, gated, strict=True)]
    low, middle, high = statistics.quantiles(added, n=4)
    base = statistics.median(plain) * 1000
    print(
        f"{title:<28} {base:8.1f} ms {middle:+8.1f} ms {middle / base:+7.1%}"
        f"   {f'{low:+.1f} to {high:+.1f} ms':<24}"
        f" {min(plain) * 1000:8.1f} ms {(min(gated) - min(plain)) * 1000:+8.1f} ms",
        flush=True,
    )


def state_runs(estate, rounds):
    for side in ("plain", "gated"):
        files = {f"{name}.sls": FORMULA for name in NAMES}
        write_tree(estate.root / "roots" / side, files | {"top.sls": f"{side}: {{'*': {NAMES}}}"})
    copy_gate(estate.root / "roots/gated")
    estate.start_master()
    for side in ("plain", "gated"):
        estate.start_minion(side, saltenv=side)

    with salt.client.get_local_client(str(estate.root / "master/master")) as client:

        def apply(side):
            run = client.cmd(side, "state.apply", timeout=120)[side]
            assert [state["result"] for state in run.values()] == [True] * FILES * STATES_PER_FILE

        compare("through a master, elapsed", apply, rounds, time.perf_counter)
        assert list(estate.root.glob("gated/**/extmods/renderers/jinja.py"))

        def sync(side):
            functions = ["saltutil.sync_renderers", "saltutil.sync_executors"]
            assert client.cmd(side, functions, [[side, False]] * 2, timeout=120)[side]

        compare("  its sync of the gate", sync, rounds, time.perf_counter)


def masterless_highstates(root, rounds):
    files = {f"states/{name}.sls": FORMULA for name in NAMES}
    files["states/elsewhere.sls"] = "# platforms: [windows]\nran: test.nop"
    files["states/top.sls"] = f"base: {{'*': {NAMES}}}"
    sites = {side: Site(root / side, files, gate=False, local=True) for side in ("plain", "gated")}
    copy_gate(root / "gated/states")

    def apply(side):
        run = sites[side].call("state.highstate")
        assert [state["result"] for state in run.values()] == [True] * FILES * STATES_PER_FILE

    compare("masterless highstate, CPU", apply, rounds)
    for side, site in sites.items():
        high = site.call("state.show_sls", "elsewhere")
        assert ("ran" in high) is (side == "plain"), "each side must use its own renderers"


def pillar_compiles(root, rounds):
    files = {f"pillar/{name}.sls": "{{ sls }}: {{ grains.os }}" for name in NAMES[:5]}
    files["pillar/top.sls"] = f"base: {{'*': {NAMES[:5]}}}"
    copy_gate(root / "code")
    sites = {
        "plain": Site(root / "plain", files, gate=False),
        "gated": Site(root / "gated", files, gate=False, module_dirs=[str(root / "code")]),
    }

    def compile_pillar(side):
        site = sites[side]
        assert len(salt.pillar.Pillar(site.opts, site.grains, "web1", None).compile_pillar()) == 5

    compare("pillar compile, CPU", compile_pillar, rounds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--no-daemons", action="store_true", help="only the rows of CPU time")
    arguments = parser.parse_args()
    rounds = arguments.rounds
    title = f"Salt {salt.version.__version__}"
    print(
        f"{title:<28} {'median':>11} {'added':>19}   {'quartiles':<24} {'fastest':>11}       added"
    )
    with Estate() as estate:
        roots = {side: [str(estate.root / "roots" / side)] for side in ("plain", "gated")}
        options = json.loads((estate.root / "master/master").read_text())
        estate.configure("master", "master", options | {"file_roots": roots, "module_dirs": []})
        pillar_compiles(estate.root / "pillars", rounds * 10)
        masterless_highstates(estate.root / "masterless", rounds)
        if not arguments.no_daemons:
            state_runs(estate, rounds)


if __name__ == "__main__":
    main()
