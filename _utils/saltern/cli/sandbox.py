"""Run a real master and minion on loopback, without root, in $SALTERN_SANDBOX (.sandbox)."""

import argparse
import os
import shlex
import subprocess
import sys
import time
from importlib import metadata
from pathlib import Path

from saltern import release
from saltern.common import disk
from saltern.errors import SalternError
from saltern.sandbox import supervisor
from saltern.sandbox.folder import MINION, Sandbox

START_SECONDS = 240
MAX_HOSTS = 4000

NEXT_STEPS = """
The sandbox is up, in {root}. Try:

  {saltern} sandbox exec salt salt pillar.get site{unmask}
  git push {origin} HEAD:refs/heads/feature/x
  {saltern} sandbox exec salt-run saltern.refresh
  {saltern} sandbox exec salt salt state.apply saltenv=feature/x test=True
  {saltern} sandbox exec salt-run saltern.status
  {saltern} sandbox down"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")
    up = actions.add_parser("up", help="start it, and run a highstate")
    up.add_argument(
        "--vsphere",
        type=_host_count,
        metavar="N",
        help="add a simulated vCenter with N hosts, and the proxy vc1; 0 takes them away",
    )
    up.add_argument(
        "--devices",
        type=_host_count,
        metavar="N",
        help="add N dummy devices, as identities of the minion; 0 takes them away",
    )
    up.set_defaults(action=_up)
    execute = actions.add_parser("exec", help="run a Salt command against it")
    execute.add_argument("command", metavar="COMMAND")
    execute.add_argument("arguments", nargs=argparse.REMAINDER)
    execute.set_defaults(action=_exec)
    actions.add_parser("down", help="stop it; its files stay").set_defaults(action=_down)


def run(args: argparse.Namespace) -> int:
    root = os.environ.get("SALTERN_SANDBOX") or (release.find_site() or Path.cwd()) / ".sandbox"
    return args.action(Sandbox(Path(root).resolve()), args)


def _up(sandbox: Sandbox, args: argparse.Namespace) -> int:
    # Imported here, since Salt's loader is slow to import and `exec` has no need of it.
    from saltern.compat.versions import MODERN
    from saltern.sandbox import build, devices, vsphere

    began = time.monotonic()

    def say(step: str) -> None:
        print(f"[{time.monotonic() - began:3.0f} s] {step}", flush=True)

    sandbox.root.mkdir(parents=True, exist_ok=True)
    with disk.locked(sandbox.root / "up.lock"):
        hosts = vsphere.hosts(sandbox) if args.vsphere is None else args.vsphere
        had = devices.count(sandbox)
        count = had if args.devices is None else args.devices
        try:
            if not supervisor.is_running(sandbox) or (hosts, count) != (
                vsphere.hosts(sandbox),
                had,
            ):
                supervisor.stop(sandbox)
                checkout = _checkout(sandbox)
                build.seed_origin(sandbox, checkout)
                if hosts:
                    say("Preparing the vCenter simulator; its first build takes a minute")
                parents = vsphere.prepare(sandbox, checkout, hosts)
                say(f"Applying salt.master and salt.minion, on Salt {metadata.version('salt')}")
                engines = devices.prepare(sandbox, count)
                build.configure(sandbox, checkout, parents + [MINION] * len(engines), engines)
                say("Starting the master and the minion")
                supervisor.start(sandbox)
            started = time.monotonic()
            if not supervisor.wait_for(lambda: sandbox.has_started(started), START_SECONDS):
                raise SalternError(f"the minion does not answer: see {sandbox.logs}")
        except BaseException:
            supervisor.stop(sandbox)
            raise
        say("Running a highstate")
        highstate = ["salt", "--timeout=60", "--state-output=terse_id", MINION, "state.apply"]
        code = _run_against(sandbox, highstate)
        if count:
            devices.start(sandbox)
            say(f"{count} devices answer to `-G platform:dummy`")
        elif had:
            sandbox.run("salt-run", "identities.prune")
        if hosts:
            say(f"Starting the proxy {vsphere.PARENT}, for {hosts} hosts")
            with supervisor.undisturbed(sandbox):
                say(f"{vsphere.start(sandbox)} identities answer, such as `-G platform:esxi`")
    print(
        NEXT_STEPS.format(
            root=sandbox.root,
            saltern="saltern" if release.PACKED else "bin/saltern",
            origin=shlex.quote(str(sandbox.origin)),
            unmask=" unmask=True" if MODERN else "",
        )
    )
    return code


def _host_count(text: str) -> int:
    if not text.isdecimal() or int(text) > MAX_HOSTS:
        raise argparse.ArgumentTypeError(f"give a number from 0 to {MAX_HOSTS}")
    return int(text)


def _checkout(sandbox: Sandbox) -> Path:
    site = release.find_site()
    if site and (site / ".git").exists():
        return site
    own = sandbox.root / "site"
    return own if own.exists() else release.create_site(own)


def _exec(sandbox: Sandbox, args: argparse.Namespace) -> int:
    if not supervisor.is_running(sandbox):
        raise SalternError(f"no sandbox is running in {sandbox.root}: run `saltern sandbox up`")
    return _run_against(sandbox, [args.command, *args.arguments])


def _run_against(sandbox: Sandbox, command: list[str]) -> int:
    with supervisor.undisturbed(sandbox):
        try:
            code = subprocess.call(command, env=sandbox.environment())
        except OSError as error:
            print(f"saltern: {command[0]}: {error.strerror}", file=sys.stderr)
            return 127
    return code if code >= 0 else 128 - code


def _down(sandbox: Sandbox, _: argparse.Namespace) -> int:
    supervisor.stop(sandbox)
    print(f"The sandbox is down. Delete {sandbox.root} to start afresh.")
    return 0
