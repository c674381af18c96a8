"""Check the layout of states/ and pillar/ against the conventions in docs/architecture.md."""

import re
import sys
from pathlib import Path

REPO = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(REPO / "_utils"))

from saltern.platforms import parse_header  # noqa: E402

MANAGED = "# Managed by Salt, do not edit manually!"
SNAKE_CASE = re.compile(r"[a-z0-9_]+(\.[a-z0-9_]+)*")


def problems(repo):
    for root in ("states", "pillar"):
        for path in sorted((repo / root).rglob("*")):
            parts = path.relative_to(repo).parts
            if path.is_file() and not parts[1].startswith("_"):
                yield from (
                    f"{'/'.join(parts)}: {problem}" for problem in file_problems(path, parts)
                )
    for folder in sorted(repo.glob("_[a-z]*/")):
        if (repo / "states" / folder.name).resolve() != folder.resolve():
            yield f"states/{folder.name}: must be a link to ../{folder.name}"


def file_problems(path, parts):
    if not all(SNAKE_CASE.fullmatch(part) for part in parts):
        yield "names are snake_case, and a dot file is stored as dot_name"
    in_files = parts[0] == "states" and parts[2:3] == ("files",)
    if len(parts) > (4 if in_files else 3):
        yield "too deep"
    text = path.read_text(errors="replace")
    if in_files:
        # `settings.jinja` and its like are imported, and never written to a minion.
        is_imported = len(path.suffixes) == 1 and "{%- set " in text and MANAGED not in text
        if path.suffix == ".sls":
            yield "an SLS does not belong in files/"
        if path.suffix != ".jinja" and re.search(r"\{[{%]", text):
            yield "a template ends in .jinja"
        if not is_imported and MANAGED not in text.splitlines()[:2]:
            yield f"a managed file starts with {MANAGED!r}"
    elif path.suffix != ".sls":
        if parts[0] == "pillar" or path.name != "defaults.yaml":
            yield "whatever is not SLS lives in files/"
    elif parts[0] == "states" and parse_header(text) is None:
        yield "declare its platforms: `# platforms: [linux]`"


if __name__ == "__main__":
    sys.exit("\n".join(problems(REPO)) or 0)
