"""What one minion would run: its states in order, and the files that they would write."""

from collections.abc import Collection, Iterator
from typing import Any

from saltern.compat.compiler import states as salts
from saltern.review.checking import findings
from saltern.review.checking.findings import Finding
from saltern.review.compile import workers
from saltern.review.compile.compiler import Compiler
from saltern.review.pillar_values import HIDDEN, hidden, plain
from saltern.review.sources.fleet import Fleet
from saltern.review.sources.tree import Tree
from saltern.review.states.chunks import REQUISITE, Chunk
from saltern.review.states.form import Flaw
from saltern.review.states.highstate import Highstate, Renderer, uncompiled
from saltern.review.states.inputs.catalog import Signature
from saltern.review.states.unknown import Unknown

_ALWAYS_SHOWN = ("state", "fun", "order", "__env__")
_EDITING = (
    *("append", "blockreplace", "comment", "keyvalue", "line"),
    *("patch", "prepend", "replace", "uncomment"),
)


def render(
    tree: Tree,
    fleet: Fleet,
    minion: str,
    sls: str | None = None,
    ignore: Collection[str] = (),
    *,
    unmask: bool = False,
    strict: bool = False,
) -> dict[str, Any]:
    """`sls` is one name or several with commas. Without it, the top data chooses."""
    fleet.require(minion)
    findings.require_ignorable(ignore)
    names = [(tree.env, name.strip()) for name in sls.split(",")] if sls else None

    def work() -> dict[str, Any]:
        compiler = Compiler(tree, fleet)
        compiled = (compiler.pillar if names else compiler.highstate)(minion, trace="files")
        faults = [Finding("broken", each) for each in compiled.errors + compiled.doubts]
        rendered: dict[str, Any] = {"states": [], "files": {}, "unknown": []}
        if not faults:
            run = Renderer(tree, fleet).highstate(compiled, names)
            rendered, faults = _rendered(run, unmask), run.findings(unmask)
        listed = [{"kind": kind, **problem.facts(), "minions": []} for kind, problem in faults]
        without_grains = [] if compiled.has_grains else [minion]
        return (
            rendered | findings.tally(listed, ignore, strict) | {"without_grains": without_grains}
        )

    about = {"report": "render", "minion": minion, "env": tree.env, "unmasked": unmask}
    return workers.apart(work) | about


def _rendered(run: Highstate, unmask: bool) -> dict[str, Any]:
    """Salt runs nothing of a highstate that does not compile."""
    is_stopped = any(findings.stops_highstate(kind) for kind, _ in run.faults)
    try:
        lows = [] if is_stopped else _low_chunks(run)
    except Exception as error:
        lows, run.faults = [], [*run.faults, uncompiled(error)]
    effects = {
        (c.id, c.module, c.name): own for c, own in zip(run.chunks, run.effects, strict=True)
    }
    files: dict[str, str] = {}
    for low in lows:
        own = effects[low["__id__"], low["state"], str(low["name"])].files
        files |= {path: run.contents(file) if unmask else HIDDEN for path, file in own.items()}
    unknown = [*run.unknown, *_edited(run, files)]
    for each in unknown:
        files.pop(each.path or "", None)
    return {
        "states": [plain(low) if unmask else _masked(run, low) for low in lows],
        "files": {run.names.hidden(path, unmask): text for path, text in files.items()},
        "unknown": [run.names.of_unknown(each, unmask)._asdict() for each in unknown],
    }


def _low_chunks(run: Highstate) -> list[dict[str, Any]]:
    def exists(function: str) -> bool:
        return isinstance(run.minion["signature", "states", function], Signature)

    chains = {
        state: [name for _, name in run.included_from[name]]
        for name, sls in run.sls.items()
        for state in sls.high
    }
    files = [list(sls.high) for sls in run.finished]
    in_order = run.minion.master.opts["state_auto_order"]
    return salts.low_chunks(run.high(), files, chains, exists, state_auto_order=in_order)


def _edited(run: Highstate, paths: Collection[str]) -> Iterator[Unknown]:
    for chunk in run.chunks:
        if chunk.module == "file" and chunk.low["fun"] in _EDITING and chunk.name in paths:
            _, (file, line, _) = run.place(chunk.sls, Flaw((chunk.id,), ""))
            yield Unknown(chunk.sls[1], chunk.name, chunk.function, file, line)


def _masked(run: Highstate, low: dict[str, Any]) -> dict[str, Any]:
    def names(value: Any) -> Any:
        if isinstance(value, dict):
            return {str(key): names(item) for key, item in value.items()}
        return [*map(names, value)] if isinstance(value, list) else run.names.hidden(str(value))

    shown = {str(key): hidden(value) for key, value in low.items()}
    shown |= {key: names(low[key]) for key in shown if key[:2] == "__" or REQUISITE.fullmatch(key)}
    shown |= {key: plain(low[key]) for key in _ALWAYS_SHOWN if key in low}
    return shown | {"name": run.names.of_state(Chunk(plain(low)))}
