"""Everything that a render can ask about one minion, as questions with comparable answers."""

import functools
import pickle
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import salt.config
import salt.payload

from saltern import platforms
from saltern.compat import versions
from saltern.pillar import PillarError, Request
from saltern.pillar.jinja import failures
from saltern.pillar.lookup import traverse
from saltern.pillar.tower import matchers
from saltern.review.compile.compiler import Compiled
from saltern.review.sources import outline
from saltern.review.states.inputs.master import Master
from saltern.review.states.unknown import OnlyTheMinionKnows

# The name of one of `Minion`'s methods, and its arguments.
Question = tuple[Any, ...]

# The answer for a mapping with keys, whose keys are then asked for one by one.
MAPPING = "mapping"
# Salt's options, of which only the minion knows its own values.
OPTIONS = {"config_dir": "", "master_uri": "", "proxy": {}} | dict(salt.config.DEFAULT_MINION_OPTS)
_ABSENT = object()


class NoAnswer(NamedTuple):
    """Raised as `error(text)` if a render asks the question."""

    error: type[BaseException]
    text: str


def pack(value: Any) -> bytes:
    """As Salt sends it, so that a render gets the types that the minion would."""
    return salt.payload.dumps(value, use_bin_type=True)


def unpack(packed: bytes) -> Any:
    return salt.payload.loads(packed, encoding="utf-8")


def squeezed(text: str) -> str:
    """The same however YAML indents or folds it."""
    return "".join(text.split())


class Minion(dict[Question, Any]):
    """A mapping from each question to its answer, which is hashable and never changes."""

    def __init__(self, master: Master, compiled: Compiled) -> None:
        self.master, self.compiled, self.id = master, compiled, compiled.grains["id"]
        own = traverse(compiled.pillar, "salt:minion:config")
        env = master.files.tree.pillarenv
        opts = {"id": self.id, "saltenv": env, "pillarenv": env, "test": False}
        opts |= {"__cli": "salt-minion", "__role": "minion", "file_client": "remote"}
        opts = (own if isinstance(own, dict) else {}) | opts
        self._data = {"grains": compiled.grains, "pillar": compiled.pillar, "opts": opts}

    def __missing__(self, question: Question) -> Any:
        try:
            answer = getattr(self, question[0])(*question[1:])
        except OnlyTheMinionKnows as unknown:
            answer = NoAnswer(OnlyTheMinionKnows, str(unknown))
        except (PillarError, platforms.DeclarationError) as error:
            answer = NoAnswer(PillarError, getattr(error, "cause", str(error)))
        self[question] = answer
        return answer

    def sources(self) -> Iterator[str]:
        """The text of each SLS and template that has been read so far."""
        return (text for (kind, *_), text in self.items() if kind == "source" and type(text) is str)

    # The questions follow.

    def source(self, env: str, name: str) -> str | bool:
        return self.master.files.source(env, name)

    def exists(self, env: str, name: str) -> bool:
        return bool(self.master.files.path(env, name))

    def listing(self, env: str, prefix: str, folders: bool) -> str:
        return self.master.files.listing(env, prefix, folders)

    def signature(self, kind: str, function: str) -> Any:
        return self.master.catalog(kind).signature(function)

    def adds_filter(self, name: str) -> bool:
        return self.master.adds_filter(name)

    def value(self, *path: Any) -> bytes | str | None:
        """What grains, pillar or opts has at the keys that follow its name."""
        found = self._find(path)
        if found is _ABSENT:
            return None
        return MAPPING if found and isinstance(found, dict) else pack(found)

    def whole(self, *path: Any) -> bytes | None:
        if path == ("opts",) or (path == ("grains",) and not self.compiled.has_grains):
            raise OnlyTheMinionKnows(f"all of {path[0]}")
        return None if (found := self._find(path)) is _ABSENT else pack(found)

    def has_grains(self) -> bool:
        return self.compiled.has_grains

    def release(self) -> int:
        major = str(self.compiled.grains.get("saltversion"))[:4]
        return int(major) if major.isascii() and major.isdecimal() else versions.RELEASE

    def runs(self, declared: tuple[str, ...] | None) -> bool:
        """Whether an SLS with this header may run here."""
        return not self.refusal("", declared)

    def refusal(self, sls: str, declared: tuple[str, ...] | None) -> Any:
        objection = self.compiled.has_grains and self._platform.check_sls(sls, declared)
        return objection if objection and objection.status else None

    def is_authored(self, text: str) -> bool:
        """Whether a file of this minion's states or pillar spells the text. A claim cannot."""
        pillars = map(outline.read, self.compiled.trace.files())
        return any(squeezed(text) in squeezed(each) for each in (*self.sources(), *pillars))

    def matches(self, matcher: str, arguments: bytes) -> bytes:
        target, more = pickle.loads(arguments)
        grains, pillar, opts = self.compiled.grains, self.compiled.pillar, self.master.opts
        minion = more.get("minion_id") or self.id
        if matcher.startswith("compound"):
            request = Request(minion, pillar, opts, grains)
            return self._outside(lambda: bool(matchers.matches(target, request, pillar)))
        own = {"id": minion, "grains": grains, "pillar": pillar}
        return self._outside(lambda: self.master.matchers[matcher](target, opts=own, **more))

    def mine(self, arguments: bytes) -> bytes:
        if not (read := self.master.fleet.mine):
            raise OnlyTheMinionKnows("mine.get, which needs the master")
        return self._outside(lambda: read(self.id, *pickle.loads(arguments)))

    def call(self, name: str, arguments: bytes) -> bytes:
        """One of `saltern.render_functions`. It may read any grain, so each minion calls it."""
        args, kwargs = pickle.loads(arguments)
        if name not in (functions := self.master.functions(self.compiled)):
            raise OnlyTheMinionKnows(f"{name}, which the master does not have")
        return self._outside(lambda: functions[name](*args, **kwargs))

    def _outside(self, step: Callable[[], Any]) -> bytes:
        """These are also asked between renders, to find a case that fits."""
        with self.master.deadline():
            try:
                return pickle.dumps(versions.plain(step()))
            except Exception as error:
                raise failures.explain(error, "") from None

    def _find(self, path: Question) -> Any:
        found: Any = self._data
        for key in path:
            found = found.get(key, _ABSENT) if isinstance(found, dict) else _ABSENT
        if found is _ABSENT and len(path) == 2:
            if path[0] == "opts" and path[1] in OPTIONS:
                raise OnlyTheMinionKnows(f"the option {path[1]}")
            if path[0] == "grains" and not self.compiled.has_grains:
                raise OnlyTheMinionKnows(f"the grain {path[1]}")
        return found

    @functools.cached_property
    def _platform(self) -> platforms.Minion:
        return platforms.Minion(self.compiled.grains, self.master.opts, self.compiled.pillar)
