"""A site may set Jinja's options, and Saltern's states must read the same."""

import jinja2
import pytest

from support import REPO

pytestmark = pytest.mark.one_salt

# settings.jinja is only imported, so its text goes nowhere.
FILES = sorted(
    path
    for pattern in ("states/*.sls", "states/*/*.sls", "states/*/files/*.*.jinja", "pillar/**/*.sls")
    for path in REPO.glob(pattern)
)
OPTIONS = [
    {"trim_blocks": True},
    {"lstrip_blocks": True},
    {"trim_blocks": True, "lstrip_blocks": True, "keep_trailing_newline": True},
    {"line_statement_prefix": "%", "line_comment_prefix": "##"},
]


def lines(source, **options):
    """Every line of text in any branch of the template, with a mark for each expression."""
    kinds = {"data": None, "variable_begin": "VALUE"}
    tokens = jinja2.Environment(**options).lex(source)
    text = "".join(kinds[kind] or value for _, kind, value in tokens if kind in kinds)
    return [line for line in text.splitlines() if line.strip()]


@pytest.mark.parametrize("path", FILES, ids=lambda path: str(path.relative_to(REPO)))
def test_no_branch_of_a_template_depends_on_them(path):
    source = path.read_text()
    for options in OPTIONS:
        assert lines(source, **options) == lines(source), options


def test_a_template_that_does_is_noticed():
    source = "a: 1\n{%- if b %}\nb: 2\n{%- endif %}\n"
    assert lines(source, trim_blocks=True) != lines(source)
