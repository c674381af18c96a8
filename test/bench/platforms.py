"""What the platform check adds to a 500-state highstate and to a pillar compile.

Two real minions of one master apply the same converged states in turns. One has synced the gate's
renderers and executor, and the other has Salt's own.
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


def compare(title, run, rounds):
    """Time `run` for each side in alternating order, after two rounds that warm up."""
    seconds = {"plain": [], "gated": []}
    for number in range(rounds + 2):
        for side in sorted(seconds, reverse=number % 2):
            start = time.perf_counter()
            run(side)
            seconds[side].append(time.perf_counter() - start)
    plain, gated = seconds["plain"][2:], seconds["gated"][2:]
    # Neighbouring runs share the machine's mood, so compare them in pairs.
    added = [(after - before) * 1000 for before, after in zip(plain, gated, strict=True)]
    low, middle, high = statistics.quantiles(added, n=4)
    base = statistics.median(plain) * 1000
    print(
        f"{title:<28} {base:8.1f} ms {middle:+8.1f} ms {middle / base:+7.1%}"
        f"   {low:+.1f} to {high:+.1f} ms",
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

        compare("highstate, with its sync", apply, rounds)
        assert list(estate.root.glob("gated/**/extmods/renderers/jinja.py"))

        def sync(side):
            functions = ["saltutil.sync_renderers", "saltutil.sync_executors"]
            assert client.cmd(side, functions, [[side, False]] * 2, timeout=120)[side]

        compare("syncing the gate's folders", sync, rounds)


def empty_states(root, rounds):
    """States that do nothing, in this process: the gate's own time, with little noise around it."""
    formula = "# platforms: [linux]\n" + "".join(
        f"{{{{ sls }}}}_{number}: test.nop\n" for number in range(STATES_PER_FILE)
    )
    sites = both_sites(root, {f"states/{name}.sls": formula for name in NAMES})

    def apply(side):
        assert len(sites[side].apply(NAMES)) == FILES * STATES_PER_FILE

    compare("500 empty states, no sync", apply, rounds)


def both_sites(root, files):
    copy_gate(root / "code")
    return {
        "plain": Site(root / "plain", files, gate=False),
        "gated": Site(root / "gated", files, gate=False, module_dirs=[str(root / "code")]),
    }


def pillar_compiles(root, rounds):
    files = {f"pillar/{name}.sls": "{{ sls }}: {{ grains.os }}" for name in NAMES[:5]}
    files["pillar/top.sls"] = f"base: {{'*': {NAMES[:5]}}}"
    sites = both_sites(root, files)

    def compile_pillar(side):
        site = sites[side]
        assert len(salt.pillar.Pillar(site.opts, site.grains, "web1", None).compile_pillar()) == 5

    compare("pillar compile, 5 SLS", compile_pillar, rounds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=20)
    rounds = parser.parse_args().rounds
    print(
        f"{'Salt ' + salt.version.__version__:<28} {'without':>11} {'added':>11} {'':7}   quartiles"
    )
    with Estate() as estate:
        roots = {side: [str(estate.root / "roots" / side)] for side in ("plain", "gated")}
        options = json.loads((estate.root / "master/master").read_text())
        estate.configure("master", "master", options | {"file_roots": roots, "module_dirs": []})
        pillar_compiles(estate.root / "pillars", rounds * 10)
        empty_states(estate.root / "empty", rounds * 2)
        state_runs(estate, rounds)


if __name__ == "__main__":
    main()
