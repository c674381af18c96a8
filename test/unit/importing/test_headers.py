import pytest
import yaml
from jinja2 import Template

from saltern.platforms import read_header
from support import write_tree
from support.repository import commit_all

pytestmark = pytest.mark.one_salt

MINIONS = {
    "web1": {"kernel": "Linux", "os_family": "Debian"},
    "db1": {"kernel": "Linux", "os_family": "RedHat"},
    "pc1": {"kernel": "Windows", "os_family": "Windows"},
}
FILES = {
    "states/top.sls": """
        {{ saltenv }}:
          '*': [everywhere]
          'G@kernel:Linux': [base, declared, ntp, data, sample]
          'web*': [web]
        """,
    "states/everywhere.sls": "{%- set name = 'a' -%}\n{{ name }}: test.nop\n",
    "states/base.sls": b"\xef\xbb\xbfb: test.nop\r\n",
    "states/web/init.sls": """
        include: [.python, {{ 'by' ~ '_jinja' }}]
        c: {file.managed: [source: 'salt://sample.sls']}
        """,
    "states/by_jinja.sls": "g: test.nop",
    "states/web/python.sls": "#!py\ndef run():\n    return {}\n",
    "states/declared.sls": "# platforms: [any]\n",
    "states/data.sls": "#!json\n{}",
    "states/sample.sls": "d: test.nop",
    "states/orchestration.sls": "e: test.nop",
    "formulas/ntp/ntp/init.sls": "f: test.nop",
}


def test_headers_follow_the_minions_and_change_no_state(move):
    write_tree(move.site, FILES)
    move.write_minions(MINIONS)
    commit_all(move.site)
    assert move.saltern("headers").splitlines() == [
        "states/base.sls  # platforms: [linux]",
        "states/by_jinja.sls  # platforms: [debian]",
        "states/everywhere.sls  # platforms: [linux, windows]",
        "states/web/init.sls  # platforms: [debian]",
        "states/web/python.sls  # platforms: [debian]",
        "Proposed 5 headers. To write them, add --write.",
        "No minion's highstate has 1 more file; --all gives [any].",
    ]
    assert move.changes() == ""
    move.saltern("headers", "--write", "--all")
    states = move.site / "states"
    assert read_header(states / "orchestration.sls").platforms == ("any",)
    assert read_header(states / "everywhere.sls").platforms == ("linux", "windows")
    assert yaml.safe_load(Template(move.read("states/everywhere.sls")).render()) == {
        "a": "test.nop"
    }
    assert (states / "base.sls").read_bytes().startswith(b"\xef\xbb\xbf# platforms: [linux]\r\nb")
    assert move.read("states/web/python.sls").startswith("#!py\n# platforms: [debian]\ndef")
    assert len(move.changes().splitlines()) == 6


def test_nothing_is_written_while_a_minion_is_unknown(move):
    write_tree(move.site, FILES)
    assert "name the minions" in move.saltern("headers", "--write", status=2)
    move.write_minions(MINIONS | {"new": None})
    commit_all(move.site)
    assert "the states of new are not known" in move.saltern("headers", "--write", status=2)
    assert move.changes() == ""
