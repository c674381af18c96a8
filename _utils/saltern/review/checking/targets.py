"""Matchers that hand pillar to whoever asks for it, or to nobody."""

import contextlib
import fnmatch
import itertools
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

import salt.utils.minions

from saltern.errors import SalternError, suggestion
from saltern.identities.master import trust
from saltern.pillar import reclass
from saltern.pillar.tower import matchers
from saltern.pillar.tower.matchers import OPERATORS
from saltern.review.checking import findings
from saltern.review.checking.findings import Finding
from saltern.review.sources import outline
from saltern.review.sources.outline import UNKNOWN, Item

_PREFIXES = {"glob": "", "grain": "G@", "grain_pcre": "P@", "ipcidr": "S@", "list": "L@"}
_PREFIXES |= {"nodegroup": "N@", "pcre": "E@", "pillar": "I@", "pillar_pcre": "J@"}
# The minion reports its addresses as grains too.
_BY_GRAINS = ("G", "P", "S")
# The master vouches for the grain `id`.
_GRAIN = re.compile(
    r"""grains(?:__)?['"]?(?:\.get['"\]]*\(|\.item['"\]]*\(|\[|\.)\s*['"]?(?!id\b)(\w+)"""
)
_NODEGROUP = re.compile(r"(?<!\S)N@(\S+)")
_ON_ID = re.compile(r"\b(minion_id|id)\b")
_EXPRESSION = re.compile(r"\{\{.*?\}\}")
_BRANCH = re.compile(r"\{%[-+]?\s*(?:if|elif|for|set)\s.*?%\}")
_SLIPS = {
    r"[a-z]@.+": "is compared with the minion's id. The letter before the @ must be a capital",
    r"[\w.-]+:[^@]+": "is compared with the minion's id. For a grain, put G@ before it",
    r"[^@\[]+,[^@]*": "is compared with the minion's id. For a list of ids, put L@ before it",
    r"[GIJP]@[^:]+": "never matches, because it has no colon between the key and the value",
}
# Past this many terms, only none, each and all of them are tried.
_MOST_TERMS = 6


def of_top(nodes: list[Item]) -> Iterator[tuple[Item, str]]:
    """Each target of a top file, in Salt's or tower's form, and its compound expression."""
    for environment in nodes:
        for target in environment.below if environment.text != "include" else ():
            if target.tag == "key":
                kinds = [n.below[0].text for n in target.below if n.text == "match" and n.below]
                prefix = _PREFIXES.get(kinds[-1]) if kinds else None
                whole = target.text.replace(" ", "?")
                yield target, target.text if prefix is None else prefix + whole


def in_top(file: str, opts: Mapping[str, Any]) -> Iterator[Finding]:
    parents = trust.trusted(opts)
    for target, expression in of_top(outline.parse(outline.read(file))):
        # Away from the master its nodegroups may be unknown, and the other terms still count.
        words = matchers.split(expression, opts.get("nodegroups") or {}, keep_unknown=True)
        grains = {word for word in words if _engine(word) in _BY_GRAINS and not _is_id(word)}
        if _can_win(words, grains, (), {"*"}):
            yield findings.at("grain-match", file, target.line, _quoted(target.text))
        for parent in parents:
            if _open_to_identities(words, grains, parent):
                message = f"{_quoted(target.text)} could match an identity of {parent}"
                yield findings.at("identity-match", file, target.line, message)


def for_nobody(
    tops: Collection[str], opts: Mapping[str, Any], minions: Sequence[str]
) -> Iterator[Finding]:
    """Targets with a slip that Salt reads as no match."""
    yield from _unknown_nodegroups(tops, opts, minions)
    for file in tops:
        for target, expression in of_top(outline.parse(outline.read(file))):
            if message := _slip(target, expression, minions):
                yield findings.at("quirk", file, target.line, message)


def _slip(target: Item, expression: str, minions: Sequence[str]) -> str | None:
    for kind in (n.below[0].text for n in target.below if n.text == "match" and n.below):
        if kind not in (*_PREFIXES, "compound"):
            # Salt has more matchers, and a site may have its own.
            hint = "" if kind.endswith("_exact") else suggestion(kind, [*_PREFIXES, "compound"])
            return hint and f"there is no matcher {kind!r}.{hint}"
    for word in expression.split():
        for shape, cause in _SLIPS.items():
            if re.fullmatch(shape, word) and UNKNOWN not in word and word not in minions:
                return f"{word!r} {cause}"
    return None


def _unknown_nodegroups(
    tops: Iterable[str], opts: Mapping[str, Any], minions: Sequence[str]
) -> Iterator[Finding]:
    """Salt reads one as no match, whether a top file names it or another nodegroup does."""
    groups = dict(opts.get("nodegroups") or {})
    named = [
        (file, target.line, name)
        for file in tops
        for target, expression in of_top(outline.parse(outline.read(file)))
        for name in _nodegroups_in(expression, groups)
        if name not in groups and UNKNOWN not in name
    ]
    with contextlib.suppress(SalternError):
        # The deploy makes these from the commit's own classes.
        groups |= reclass.nodegroups(opts, minions) if named else {}
    for file, line, name in named:
        if name not in groups:
            message = f"there is no nodegroup {name!r}.{suggestion(name, [*map(str, groups)])}"
            yield findings.at("no-nodegroup", file, line, message)


def _nodegroups_in(expression: str, groups: Mapping[str, Any]) -> list[str]:
    names = _NODEGROUP.findall(expression)
    for name in names:
        group = groups.get(name, "")
        text = " ".join(map(str, group)) if isinstance(group, list) else str(group)
        names += set(_NODEGROUP.findall(text)) - {*names}
    return names


def in_templates(file: str) -> Iterator[Finding]:
    """A top file or a stack config whose Jinja picks files by grains."""
    for number, line in enumerate(outline.read(file).split("\n"), 1):
        code = " ".join(_EXPRESSION.findall(line) + _BRANCH.findall(line))
        if (grain := _GRAIN.search(code)) and not _ON_ID.search(code) and line.strip()[0] != "#":
            yield findings.at("grain-match", file, number, f"Jinja uses the grain {grain[1]!r}")


def in_config(opts: Mapping[str, Any]) -> Iterator[Finding]:
    """Stack's selectors and reclass's mappings."""
    for entry in opts.get("ext_pillar") or ():
        for name, config in entry.items() if isinstance(entry, dict) else ():
            if name in ("stack", "gitstack"):
                for key in _keys(config):
                    if key.startswith("grains:") and key != "grains:id":
                        yield findings.at("grain-match", "", 0, f"the {name} selector {key!r}")
    for config in (each for each in reclass.configured(opts) if isinstance(each, dict)):
        # Without this option an identity also needs a node file, which its parent cannot write.
        mappings = config.get("class_mappings") if config.get("ignore_node_notfound") else None
        globs = [words[0].strip("\\'\"") for each in mappings or () if (words := str(each).split())]
        for glob, parent in itertools.product(globs, trust.trusted(opts)):
            if _open_to_identities([glob], set(), parent):
                message = f"the class mapping {glob!r} could match an identity of {parent}"
                yield findings.at("identity-match", "", 0, message)


def _keys(config: Any) -> Iterator[str]:
    if isinstance(config, dict):
        yield from map(str, config)
        config = list(config.values())
    for item in config if isinstance(config, list) else ():
        yield from _keys(item)


def _engine(word: str) -> str | None:
    return salt.utils.minions.parse_target(word)["engine"]


def _is_id(word: str) -> bool:
    return word[2:].startswith("id:")


def _open_to_identities(words: Sequence[str], grains: set[str], parent: str) -> bool:
    prefix = f"{parent}."
    globs = {w for w in words if w not in OPERATORS and not _engine(w) and UNKNOWN not in w}
    always = {glob for glob in globs if glob.endswith("*") and fnmatch.fnmatchcase(prefix, glob)}
    # `*` is for everyone, and a glob that spells the parent is meant for its identities.
    loose = {
        glob
        for glob in globs
        if glob != "*"
        and not glob.startswith(prefix)
        and any(fnmatch.fnmatchcase(prefix, glob[:end]) for end in range(1, len(glob) + 1))
    }
    loose |= {word for word in words if re.match(r"E@\^?\(?\.[*+].", word)}
    return _can_win(words, loose, grains, always - loose)


def _can_win(words: Sequence[str], chosen: set[str], free: Collection[str], true: set[str]) -> bool:
    """Whether some of the `chosen` terms turn a no into a yes, with any of the `free` ones."""
    if not chosen:
        return False
    refusing = (true | others for others in _subsets(free) if not _holds(words, true | others))
    return any(_holds(words, known | some) for known in refusing for some in _subsets(chosen))


def _subsets(terms: Collection[str]) -> Iterator[set[str]]:
    sizes = range(len(terms) + 1) if len(terms) <= _MOST_TERMS else (0, 1, len(terms))
    return (set(some) for size in sizes for some in itertools.combinations(terms, size))


def _holds(words: Sequence[str], true: set[str]) -> bool:
    return bool(matchers.evaluate(tuple(w if w in OPERATORS else w in true for w in words)))


def _quoted(target: str) -> str:
    return repr(target.replace(UNKNOWN, "{{ ... }}"))
