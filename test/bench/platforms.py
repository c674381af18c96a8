"""What the platform check adds to a 500-state highstate and to a pillar compile.

A core's speed drifts by more than the difference that is sought. So both sides run at the same
time on one core, where they meet the same drift, and each counts the CPU time of its own processes.
"""

import argparse
import contextlib
import functools
import json
import multiprocessing
import os
import statistics
import tempfile
import time
import warnings
from pathlib import Path

import psutil
import salt.client
import salt.pillar
import salt.version

from support import REPO, write_tree
from support.estate import Estate
from support.platforms import Site

FILES, STATES_PER_FILE = 50, 10
NAMES = [f"formula_{number}" for number in range(FILES)]
WARM_UP = 2
CHECK_ALONE = {"saltern.accelerate": False}
GATE = (
    *("_executors/*direct_call", "_renderers/*jinja", "_renderers/*yaml", "_renderers/py*"),
    *("_renderers/mako", "_renderers/tomlmod", "_renderers/yamlex", "_*/saltern_platform*"),
    *("_grains/_saltern_*", "_utils/saltern/platforms/*", "_utils/saltern/__init__"),
    *(f"_utils/saltern/{name}" for name in ("errors", "common/__init__", "common/options")),
    *(f"_utils/saltern/compat/{name}" for name in ("__init__", "modules", "probes", "state_run")),
)
FORMULA = """
    # platforms: [linux]
    {%- for kind in KINDS %}
    {{ sls }}_{{ loop.index }}:
      {%- if kind == 'command' %}
      cmd.run:
        - unless: 'true'
      {%- else %}
      file.managed:
        - name: {{ opts.root_dir }}/managed/{{ sls }}/{{ loop.index }}.conf
        - makedirs: true
        - mode: '0644'
      {%- endif %}
      {%- if kind == 'template' %}
        - source: salt://files/{{ sls }}.jinja
        - template: jinja
      {%- elif kind == 'inline' %}
        - contents: {{ grains.os }} {{ loop.index }}
      {%- endif %}
    {%- endfor %}
    """
# The states of each file. The command stands for a service, whose check starts a process too.
USUAL = ["template"] * 5 + ["inline"] * 4 + ["command"]
CHEAP = ["inline"] * STATES_PER_FILE
RUNS = {
    "usual highstate": {"kinds": USUAL, "job": ["state.apply"]},
    "cheapest highstate": {"kinds": CHEAP, "job": ["state.apply"]},
    "the same by name: no sync": {"kinds": CHEAP, "job": ["state.apply", ",".join(NAMES)]},
}


def write_states(root, kinds, gate):
    files = {f"{name}.sls": FORMULA.replace("KINDS", str(kinds)) for name in NAMES}
    files |= {f"files/{name}.jinja": "os = {{ grains.os }}" for name in NAMES}
    files["elsewhere.sls"] = "# platforms: [windows]\nran: test.nop"
    write_tree(root, files | {"top.sls": f"base: {{'*': {NAMES}}}"})
    if gate:
        copy_gate(root)


def copy_gate(root):
    """Only the gate: the rest of the repository's code costs the same with it or without."""
    for pattern in GATE:
        for file in REPO.glob(f"{pattern}.py"):
            write_tree(root, {str(file.relative_to(REPO)): file.read_bytes()})


def require_converged(run):
    assert [state["result"] for state in run.values()] == [True] * FILES * STATES_PER_FILE


@contextlib.contextmanager
def pillar_compiles(root, gate):
    files = {f"pillar/{name}.sls": "{{ sls }}: {{ grains.os }}" for name in NAMES[:5]}
    files["pillar/top.sls"] = f"base: {{'*': {NAMES[:5]}}}"
    copy_gate(root / "code")
    site = Site(root, files, gate=False, module_dirs=[str(root / "code")] * gate, **CHECK_ALONE)

    def compile_twenty():
        for _ in range(20):
            pillar = salt.pillar.Pillar(site.opts, site.grains, "web1", None).compile_pillar()
            assert len(pillar) == 5

    yield compile_twenty, time.process_time


@contextlib.contextmanager
def masterless(root, gate, kinds, job):
    write_states(root / "states", kinds, gate)
    site = Site(root, {}, gate=False, local=True, **CHECK_ALONE)
    site.call("saltutil.sync_all", refresh=False)
    yield lambda: require_converged(site.call(*job)), time.process_time
    assert ("ran" in site.call("state.show_sls", "elsewhere")) is not gate


@contextlib.contextmanager
def through_a_master(_, gate, kinds, job):
    with Estate(packed=False) as estate:
        config = estate.root / "master/master"
        bare = {"file_roots": {"base": [str(estate.states)]}, "module_dirs": [], "utils_dirs": []}
        estate.configure("master", "master", json.loads(config.read_text()) | bare)
        write_states(estate.states, kinds, gate)
        estate.start_master()
        estate.start_minion("web1")
        with salt.client.get_local_client(str(config)) as client:

            def call(function, *arguments):
                return client.cmd("web1", function, arguments, timeout=300)["web1"]

            call("saltutil.sync_all")
            yield lambda: require_converged(call(*job)), lambda: cpu_seconds(estate)
            assert ("ran" in call("state.show_sls", "elsewhere")) is not gate


def cpu_seconds(estate):
    """Of the master, the minion and their children, once the job's process has ended."""
    time.sleep(1.5)
    daemons = [psutil.Process(daemon.pid) for daemon in estate.daemons.values()]
    family = [process for one in daemons for process in (one, *one.children(recursive=True))]
    return sum(sum(process.cpu_times()[:4]) for process in family)


def run_side(workload, gate, rounds, together, results):
    try:
        with tempfile.TemporaryDirectory() as root, workload(Path(root), gate) as (run, clock):
            readings = [clock()]
            for _ in range(WARM_UP + rounds):
                together.wait()
                run()
                together.wait()
                readings.append(clock())
    except BaseException:
        together.abort()
        raise
    results.send([readings[n + 1] - readings[n] for n in range(WARM_UP, WARM_UP + rounds)])


def compare(title, workload, rounds, gates=(False, True)):
    fork = multiprocessing.get_context("fork")
    together, readers = fork.Barrier(2), []
    for gate in gates:
        reader, writer = fork.Pipe(duplex=False)
        fork.Process(target=run_side, args=(workload, gate, rounds, together, writer)).start()
        writer.close()
        readers.append(reader)
    plain, gated = (reader.recv() for reader in readers)
    base = statistics.mean(plain)
    added = [after - before for before, after in zip(plain, gated, strict=True)]
    mean, error = statistics.mean(added), statistics.stdev(added) / rounds**0.5
    print(
        f"{title:<44} {base * 1000:7.0f} ms {mean * 1000:+7.0f} ms"
        f" {mean / base:+7.1%} ± {error / base:.1%}",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--no-daemons", action="store_true", help="only the masterless rows")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    print(f"{f'Salt {salt.version.__version__}':<44} {'without':>10} {'added':>10}", flush=True)
    compare("20 pillar compiles", pillar_compiles, args.rounds)
    cheapest = functools.partial(masterless, **RUNS["cheapest highstate"])
    compare("control: neither side has the check", cheapest, args.rounds, gates=(False, False))
    for way in (masterless,) if args.no_daemons else (masterless, through_a_master):
        for name, run in RUNS.items():
            title = f"{way.__name__.replace('_', ' ')}, {name}"
            compare(title, functools.partial(way, **run), args.rounds)


if __name__ == "__main__":
    main()
