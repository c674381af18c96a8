"""What tower's and stack's merges have in common."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from saltern.errors import suggestion
from saltern.pillar.errors import PillarError, key_name
from saltern.pillar.guards.claims import Pasted
from saltern.pillar.jinja import source_lines
from saltern.pillar.tracing.trace import Key
from saltern.pillar.yaml import documents

MARKER = "__"
MERGE_LAST, MERGE_FIRST, REMOVE, OVERWRITE = "merge-last", "merge-first", "remove", "overwrite"
STRATEGIES = (MERGE_LAST, MERGE_FIRST, REMOVE, OVERWRITE)


@dataclass(slots=True)
class Origin:
    """Where a layer was written: the file, its text, the YAML it became, and the place in that."""

    file: str
    source: str = ""
    yaml: str | None = None
    prefix: Key = ()
    pasted: Pasted = field(default_factory=Pasted)

    def parse(self, parser: Callable[..., Any] = documents.parse, *, rendered: bool) -> Any:
        """Parse `yaml`. A fault is placed on the line of `source` that it came from."""
        try:
            return parser(self.yaml, None, rendered=rendered)
        except PillarError as error:
            line = source_lines.of_line(self.source, self.yaml or "", error.line)
            raise error.at(self.file, line) from None

    def check_pasted(self, text: str, reader: str) -> None:
        """Refuse what the template has rendered, if the next renderer would obey a claim in it."""
        try:
            if self.pasted.used:
                self.pasted.check(text, reader)
        except PillarError as error:
            raise error.at(self.file, source_lines.of_line(self.source, text, error.line)) from None

    def line(self, key: Key = ()) -> int | None:
        return source_lines.of_key(self.source, self.yaml, (*self.prefix, *key))

    def error(self, cause: str, key: Key = ()) -> PillarError:
        return PillarError(cause, self.file, self.line(key))


def merge_unmarked(target: dict[Any, Any], layer: dict[Any, Any]) -> None:
    """Merge a layer that holds no marker, as most do. The target takes over its containers."""
    for key, new in layer.items():
        if key in target:
            old = target[key]
            if isinstance(new, dict):
                if isinstance(old, dict):
                    merge_unmarked(old, new)
                    continue
            elif isinstance(new, list) and isinstance(old, list):
                new = old + new
        target[key] = new


def check_strategies(data: Any, origin: Origin, *, in_lists: bool, key: Key = ()) -> None:
    """Refuse an unknown strategy, even where it has nothing to act on for this minion."""
    is_list = isinstance(data, list)
    marked = data[0] if is_list and data else data
    if isinstance(marked, dict) and marked.get(MARKER, MERGE_LAST) not in STRATEGIES:
        raise origin.error(unknown_strategy(marked[MARKER], key), (*key, 0 if is_list else MARKER))
    if isinstance(marked, dict) and MARKER in marked and MARKER in origin.pasted.used:
        raise origin.error(f"a grain supplies the merge marker {MARKER!r}", key)
    if is_list and not in_lists:
        return
    for name, child in enumerate(data) if is_list else data.items():
        if isinstance(child, (dict, list)):
            check_strategies(child, origin, in_lists=in_lists, key=(*key, name))


def unknown_strategy(name: object, key: Key = ()) -> str:
    shown = repr(name[:40]) if isinstance(name, str) else f"of type {type(name).__name__}"
    return (
        f"unknown merge strategy {shown} for {key_name(key) or 'the top level'}; the valid names "
        f"are {', '.join(STRATEGIES)}.{suggestion(shown, STRATEGIES)}"
    )
