"""Joining the old top files with the site's, as text, so that their Jinja and comments stay."""

import re
import textwrap

from saltern.errors import SalternError

BRANCH = "{{ saltenv | json }}"
OPTIONS_SLS = "salt.imported"

_BASE = r"""(?:(['"]?)base\1|['"]?\{\{-?\s*(?:salt)?env\b[^}\n]*\}\}['"]?)"""
_SECTION = re.compile(rf"^{_BASE}[ \t]*:(?P<rest>[ \t]*(?:&\S+)?[ \t]*(?:#.*)?)$", re.MULTILINE)
_IN_ONE_LINE = re.compile(rf"^(?:\{{\s*)?{_BASE}\s*:", re.MULTILINE)
_JINJA = re.compile(r"\{#.*?#\}|\{%.*?%\}", re.DOTALL)
_MANAGES_MINIONS = re.compile(r"^( +)'([^'\n]+)':(?=\n +- salt\.minion$)", re.MULTILINE)
_ONLY_THE_MASTER = (
    r"\1# Take away `G@salt_master:True and` to let Saltern manage Salt on the other machines.\n"
    r"\1'G@salt_master:True and ( \2 )':"
)


def own_states(top: str) -> str:
    """The first highstate must change nothing, so it leaves each minion's Salt alone."""
    return _MANAGES_MINIONS.sub(_ONLY_THE_MASTER, top)


def own_pillar(top: str) -> str:
    top, found = re.subn(r"(?m)^( +- )salt\.master$", rf"\1{OPTIONS_SLS}\n\g<0>", top)
    if not found:
        raise SalternError("pillar/top.sls gives no minion salt.master; put that entry back")
    # A list may end in a comma. The old file may have the master's bare id as a target too.
    return top.replace("{{ master | json }}:", "{{ (master ~ ',') | json }}:")


def join(ours: str, theirs: str, name: str) -> str:
    """Their top file, in which base has become any branch, and begins with our entries."""
    if not (section := _SECTION.search(ours)):
        raise SalternError(f"the site's {name} has no line `{BRANCH}:`")
    entries = textwrap.dedent(ours[section.end() :]).strip("\n")
    preamble = [line for line in ours[: section.start()].splitlines() if line[:1] not in "#"]
    # In a scope of their own, our variables cannot meet theirs.
    opening, closing = (["{% with %}", *preamble], ["{% endwith %}"]) if preamble else ([], [])

    def begin(found: re.Match[str]) -> str:
        below = _JINJA.sub("", found.string[found.end() :])
        indent = re.search(r"^( *)[^\s#]", below, re.MULTILINE)
        indented = textwrap.indent(entries, (indent and indent[1]) or "  ")
        return "\n".join([f"{BRANCH}:{found['rest']}", *opening, indented, *closing])

    theirs = _with_jinja(theirs, name)
    if not _SECTION.search(theirs):
        theirs = f"{theirs.rstrip()}\nbase:\n".lstrip()
    return _SECTION.sub(begin, theirs)


def for_branches(theirs: str, name: str) -> str:
    """A file that a top file includes."""
    return _SECTION.sub(lambda found: f"{BRANCH}:{found['rest']}", _with_jinja(theirs, name))


def _with_jinja(text: str, name: str) -> str:
    text = text.removeprefix("\ufeff").replace("\r\n", "\n")
    pipe = re.findall(r"\w+", text.partition("\n")[0]) if text.startswith("#!") else []
    is_one_line = _IN_ONE_LINE.search(text) and not _SECTION.search(text)
    if is_one_line or not set(pipe) <= {"jinja", "yaml", "yamlex", "yamlet", "gpg"}:
        raise SalternError(
            f"the old {name} cannot be joined with the site's. In a copy of the old tree, write it "
            "in Jinja and YAML, with `base:` on a line of its own"
        )
    return f"#!jinja|{text[2:].lstrip()}" if pipe and "jinja" not in pipe else text
