"""What shows in a state tree without a minion: names, headers and requisites."""

from collections.abc import Iterator, Mapping
from typing import Any

from saltern import platforms
from saltern.common.options import option
from saltern.errors import suggestion
from saltern.platforms.rules import BUILT_IN
from saltern.review.checking import findings, targets, typed_yaml
from saltern.review.checking.findings import Finding
from saltern.review.compile import sls_origins
from saltern.review.sources import tree
from saltern.review.sources.outline import UNKNOWN, Item
from saltern.review.sources.state_files import StateFiles
from saltern.review.states.chunks import REQUISITE

_FAMILIES = ("debian", "redhat", "suse", "arch", "gentoo", "alpine", "nixos", "void")
# One minion of each built-in kind. `other` is a Linux of no listed family.
_SAMPLES = [
    *({"platform": "linux", "os_family": family} for family in (*_FAMILIES, "other")),
    *({"platform": name} for name in sorted(BUILT_IN - {"any", "unix", "vsphere", *_FAMILIES})),
]


def header_of(files: StateFiles, name: str) -> tuple[str, ...] | None:
    """The platforms that an SLS declares, if it does so properly."""
    try:
        header = platforms.parse_header(files.source(name))
    except platforms.HeaderError:
        return None
    return header.platforms if header else None


def top_files(files: StateFiles, opts: Mapping[str, Any]) -> list[str]:
    top = tree.top_file(opts)
    if top not in files.paths:
        return []
    return [top, *(name for _, sls in files.includes(top) for name in files.find(sls))]


def top_entries(nodes: list[Item], env: str) -> Iterator[Item]:
    """The SLS names in a top file's part for one environment, whoever they are for."""
    sections = [node for node in nodes if node.text in (env, UNKNOWN)]
    for target, _ in targets.of_top(sections):
        if not any(entry.text == "ignore_missing" for entry in target.below):
            yield from (e for e in target.below if e.tag != "key" and UNKNOWN not in e.text)


def top_entry(files: StateFiles, opts: Mapping[str, Any], sls: str) -> tuple[str, int]:
    """The file and line that assign the SLS."""
    for top in top_files(files, opts):
        if line := sls_origins.line_naming(files.paths[top], sls):
            return files.paths[top], line
    return "master_tops" if opts.get("master_tops") else "the top file", 0


def no_such(files: StateFiles, sls: str) -> str:
    return f"there is no SLS {sls!r}.{suggestion(sls, files.sls)}"


def missing_names(files: StateFiles, env: str, opts: Mapping[str, Any]) -> Iterator[Finding]:
    """Top entries and includes that match no file."""
    tops = top_files(files, opts)
    for top in tops:
        for entry in top_entries(files.outline(top), env):
            if not files.find(entry.text):
                message = no_such(files, entry.text)
                yield findings.at("no-file", files.paths[top], entry.line, message)
    for name in _states(files, opts):
        for entry, sls in files.includes(name):
            if UNKNOWN not in sls and not files.find(sls):
                # Behind Jinja the include may be one that is never reached.
                kind = "no-file" if "{%" in files.source(name) else "no-state"
                yield findings.at(kind, files.paths[name], entry.line, no_such(files, sls))


def headers(files: StateFiles, opts: Mapping[str, Any], site_names: set[str]) -> Iterator[Finding]:
    """`site_names` are the platforms that any minion's pillar or grains add."""
    undeclared = str(option(opts, "undeclared", "warn")).lower()
    nobody = platforms.Minion({}, opts)
    for name in _states(files, opts):
        path, header = files.paths[name], None
        try:
            if header := platforms.parse_header(files.source(name)):
                nobody.validate(sorted(set(header.platforms) - site_names), "the header")
        except platforms.HeaderError as error:
            yield findings.at("bad-header", path, error.line, error.cause)
        except platforms.DeclarationError as error:
            yield findings.at("bad-header", path, header.line if header else 0, str(error))
        else:
            if not header and undeclared == "error":
                yield findings.at("bad-header", path, 1, "saltern.undeclared demands a header")
            elif not header and undeclared != "silent":
                yield findings.at("no-header", path, 1, "")


def typed(files: StateFiles) -> Iterator[Finding]:
    """Other YAML files in a state tree are for other programs."""
    for name, path in files.paths.items():
        if name.endswith((".sls", "/defaults.yaml")):
            for quirk in typed_yaml.quirks(path, state=True):
                yield findings.at("quirk", path, quirk.line, quirk.message)


def requisites(files: StateFiles, opts: Mapping[str, Any]) -> Iterator[Finding]:
    """A state that leans on an ID in an included SLS, which some of its own platforms refuse."""
    for name in _states(files, opts):
        own = header_of(files, name) or ("any",)
        narrower = {
            other: declared
            for other in _included(files, name)
            if (declared := header_of(files, other)) and _is_wider(own, declared, opts)
        }
        owners = {state: other for other in narrower for state in _ids(files.outline(other))}
        for state in _ids(files.outline(name)):
            owners.pop(state, None)
        for how, target in _references(files.outline(name)) if owners else ():
            if other := owners.get(target.text):
                message = (
                    f"{how} names {target.text!r} in {other}, which is for "
                    f"[{', '.join(narrower[other])}], but this file is for [{', '.join(own)}]"
                )
                yield findings.at("requisite", files.paths[name], target.line, message)


def _states(files: StateFiles, opts: Mapping[str, Any]) -> list[str]:
    tops = top_files(files, opts)
    return [name for name in files.sls.values() if name not in tops and not name.startswith("_")]


def _included(files: StateFiles, name: str) -> list[str]:
    found = [name]
    for each in found:
        patterns = (sls for _, sls in files.includes(each) if UNKNOWN not in sls)
        found += {other for sls in patterns for other in files.find(sls)} - {*found}
    return sorted(found[1:])


def _is_wider(own: tuple[str, ...], other: tuple[str, ...], opts: Mapping[str, Any]) -> bool:
    if "any" in other or set(own) <= set(other):
        return False
    try:
        samples = [platforms.Minion(grains, opts) for grains in _SAMPLES]
        return any(sample.matches(own) and not sample.matches(other) for sample in samples)
    except platforms.DeclarationError:
        # Pillar defines one of the names, so only "any" is known to be wider.
        return "any" in own


def _ids(nodes: list[Item]) -> Iterator[str]:
    """What a requisite can name: each state's ID, and its `name`."""
    for state in nodes:
        if state.text not in ("include", "extend", "exclude"):
            named = (n.below[0].text for n in state.walk() if n.text == "name" and n.below)
            yield from (text for text in (state.text, *named) if UNKNOWN not in text)


def _references(nodes: list[Item]) -> Iterator[tuple[str, Item]]:
    for state in nodes:
        if state.text == "extend":
            yield from (("extend", target) for target in state.below)
        for requisite in state.walk():
            for item in requisite.below if REQUISITE.fullmatch(requisite.text) else ():
                if item.text != "sls":
                    yield from ((requisite.text, target) for target in item.below or [item])
