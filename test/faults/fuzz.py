"""Seeded noise for the parsers that we wrote, under a cap on time and memory.

Each input is a few of a parser's own tokens, some repeated thousands of times. It must give a
result or that parser's own error.
"""

import multiprocessing
import random
import resource
import signal
from collections import Counter

from saltern.identities.parent import roster
from saltern.pillar import PillarError
from saltern.pillar.reclass import query
from saltern.pillar.references import References
from saltern.pillar.references.syntax import Syntax
from saltern.pillar.tower import late_binding
from saltern.platforms import HeaderError, parse_header

CPU_SECONDS_EACH = 2
MEMORY_BYTES = 2**30
NOISE = ["a", "b", " ", "0", "9", "\n", "\0", "\\", "é", "\u0130", "\ud800", "'", '"', ":", "."]
QUERIES = Syntax(query=("$[", "]"))


def references(text):
    data = {"a": {"a": "a", "b": ["${b}", 1]}, "b": "b", "c": text, "d": "${c}${c}"}
    watcher = References()
    watcher.watch(data, None)
    watcher.resolve(data)


def late_bound_names(text):
    for with_references in (False, True):
        bound = late_binding.bind(text, {"a": "x", "b": 7}.__getitem__, references=with_references)
        assert len(bound) <= 2**24


def inventory_queries(text):
    QUERIES.parse(f"$[{text}]")
    query.parse(text, QUERIES)


def ids(text):
    name = roster.safe(text)
    assert roster.NAME.fullmatch(name)
    assert len(name) <= roster.MAX_NAME


PARSERS = {
    references: ["${", "}", "$", "{", "${a}", "${a:b:0}", "${c}", "${a:"],
    late_bound_names: ["{", "}", "{a}", "{b:", "{a!r", "${", ">999999}", "{b:>999999}", "{a:{b}}"],
    inventory_queries: [
        " exports:a",
        " if",
        " and",
        " ==",
        " !=",
        " self:a",
        "+AllEnvs ",
        "]",
        "-",
    ],
    parse_header: ["#", "#!", "# platforms:", "[", "]", ",", "linux", "\r\n", "\ufeff", "\t"],
    ids: ["/", "..", "-", "*", "%2f", "\u0301", "ß", "ﬃ"],
}


def run(seed, count):
    with multiprocessing.get_context("fork").Pool(1) as child:
        return child.apply(_fuzz, (seed, count))


def _fuzz(seed, count):
    def too_slow(*_):
        raise TimeoutError

    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    signal.signal(signal.SIGVTALRM, too_slow)
    rng, counts = random.Random(seed), Counter()
    for parser, tokens in PARSERS.items():
        for _ in range(count):
            pieces = [
                (
                    rng.choice(rng.choice([tokens, tokens, NOISE])),
                    rng.choice([1] * 18 + [40, 20000]),
                )
                for _ in range(rng.randrange(1, 9))
            ]
            counts["inputs fuzzed"] += 1
            signal.setitimer(signal.ITIMER_VIRTUAL, CPU_SECONDS_EACH)
            try:
                parser("".join(token * times for token, times in pieces))
            except (PillarError, HeaderError):
                pass
            except Exception as error:
                counts["inputs that crashed or stalled a parser"] += 1
                print(f"{parser.__name__}: {type(error).__name__} on {pieces!a}", flush=True)
            finally:
                signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    return counts
