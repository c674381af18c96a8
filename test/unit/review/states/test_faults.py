"""Each kind of fault in states has its file, its line, its cause and its minions."""

import json

import pytest

from support.review import MINIONS, Master

SECRET = "hunter2-secret"
FILE = "/f:\n  file.managed:\n    - "
TEMPLATE = FILE + "source: salt://files/NAME.jinja\n    - template: jinja\n"
# For each minion: its SLS, and then the kind, place and a part of the message of its one finding.
CASES = {
    "jinja": ("a: test.nop\n{% if %}", "no-render", 2, "invalid Jinja"),
    "undefined": (
        "#\n\na: {{ pillar.nothing }}",
        "no-render",
        3,
        "'dict object' has no attribute 'nothing'",
    ),
    "in_macro": ("{% from 'files/m.jinja' import m %}{{ m() }}", "no-render", "m.jinja:2", "nope"),
    "in_import": ("{% import_yaml 'files/bad.yaml' as a %}", "no-render", "bad.yaml:2", "YAML"),
    "no_import": ("#\n{% import 'gone.jinja' as a %}", "no-render", 2, "no template 'gone.jinja'"),
    "function": ("{{ salt['pillar.gett']('a') }}", "no-render", 1, "Did you mean 'get'?"),
    "yaml": ("{% set a = 1 -%}\na: {{ a }}\nb: c: {{ pillar.password }}", "no-render", 3, "YAML"),
    "twice": ("a: test.nop\na: test.nop", "no-render", 2, "YAML"),
    "filter": ("{{ 1 | nothing }}", "no-render", 1, "No filter named 'nothing'"),
    "behind_unknown": (
        "{{ salt['cmd.run']('id') }}\n" + TEMPLATE.replace("NAME", "syntax"),
        *("no-render", "syntax.jinja:2", "invalid Jinja"),
    ),
    "renderer": ("#!jinja|yamll\na: test.nop", "no-render", 0, "Did you mean 'yaml'?"),
    "latin": (b"a: caf\xe9", "no-render", 0, "not UTF-8"),
    "list": ("- a", "malformed", 1, "a mapping from IDs"),
    "colon": ("a:\n  test.nop:", "malformed", 2, "no arguments"),
    "dash": ("a:\n  test.nop:\n    name: b", "malformed", 2, "must be a list"),
    "space": ("a:\n  test.nop:\n    - x:{{ pillar.password }}", "malformed", 3, "lacks its colon"),
    "number": ("b: test.nop\n80: test.nop", "malformed", 2, "in quotes"),
    "module": ("a:\n  test.nop: []\n  test.fail_with_changes: []", "malformed", 2, "two states"),
    "conflict": ("include: [sound]\n\nfirst: test.nop", "conflict", 3, "states/sound.sls:1"),
    "include": ("include:\n  - {{ 'sonud' }}", "no-state", 2, "Did you mean 'sound'?"),
    "requisite": (
        "include: [sound]\na:\n  test.nop:\n    - require:\n      - test: frist",
        *(
            "bad-requisite",
            5,
            "`test: frist`, which is not in the highstate. Did you mean 'first'?",
        ),
    ),
    "secret": ("a: {test.nop: [watch: [{{ pillar.password }}]]}", "bad-requisite", 1, "<hidden>"),
    "reverse": ("a: {test.nop: [watch_in: [service: b]]}", "bad-requisite", 1, "`service: b`"),
    "extend": ("extend:\n  gone:\n    test.nop: [a: 1]", "bad-requisite", 2, "`test: gone`"),
    "extended": (
        "include: [sound]\nextend:\n  first:\n    test:\n      - require: [gone]",
        *("bad-requisite", 5, "`gone`"),
    ),
    "cycle": (
        "a: {test.nop: [require: [b]]}\nb: {test.nop: [watch: [c]]}\nc: {test.nop: [require: [a]]}",
        *("cycle", 1, "a -> b -> c -> a"),
    ),
    "source": (FILE + "source: salt://files/m.jinj", "missing-source", 3, "mean 'files/m.jinja'?"),
    "sources": (FILE + "source: [salt://a, salt://b]", "missing-source", 3, "none of the sources"),
    "folder": ("/f: {file.recurse: [source: salt://file]}", "missing-source", 1, "salt://file "),
    "script": ("salt://run.sh: cmd.script", "missing-source", 1, "salt://run.sh does not exist"),
    "syntax": (TEMPLATE.replace("NAME", "syntax"), "bad-template", "syntax.jinja:2", "Jinja"),
    "variable": (TEMPLATE.replace("NAME", "port"), "bad-template", "port.jinja:1", "'port' is und"),
    "pillar": (FILE + "contents_pillar: a:b", "bad-template", 1, "a:b, which is not in pillar"),
    "typo": ("/f:\n  file.manged: []", "misspelt", 2, "Did you mean 'managed'?"),
    "argument": (FILE + "mdoe: 644", "misspelt", 3, "Did you mean 'mode'?"),
    "keyword": (FILE + "requier: []", "misspelt", 3, "Did you mean 'require'?"),
    "strict": ("a:\n  own.tidy:\n    - colour: red", "misspelt", 3, "no argument 'colour'"),
    "required": ("/f: file.symlink", "misspelt", 1, "needs the argument target"),
    "extension": ("a: fiel.managed", "extension", 1, "Did you mean 'file'?"),
    "other_release": ("a: file.teleported", "extension", 1, "no state function"),
}
FILES = {
    "pillar/top.sls": "base: {'*': [all]}",
    "pillar/all.sls": f"password: {SECRET}",
    "states/top.sls": "base: {'*': [{{ grains.id | replace('node-', '') }}]}",
    "states/_states/own.py": "def tidy(name, size=1): ...",
    "states/files/m.jinja": "{% macro m() %}\n{{ nope }}\n{% endmacro %}",
    "states/files/bad.yaml": "a: 1\nb: c: d\n",
    "states/files/syntax.jinja": "a\n{% for %}",
    "states/files/port.jinja": "{{ port }} {{ users }}",
    "states/sound.sls": """
        first: test.nop
        /sound:
          file.managed:
            - source: salt://files/port.jinja
            - template: jinja
            - port: 80
            - users: 2
            - require: ['firs?', sls: empty_but_for_one]
            - use: [gone]
        include: [empty_but_for_one]
    """,
    "states/odd.sls": "a: {test.nop: [use: [1]]}\nb: {test.nop: [names: [c: [__id__: []]]]}",
    "states/empty_but_for_one.sls": "one: {own.tidy: [size: 2, onlyif: 'true']}",
}


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    minions = {f"node-{name}": MINIONS["web1"] for name in (*CASES, "sound", "odd")}
    minions["node-other_release"] = MINIONS["web1"] | {"saltversion": "3004.2"}
    files = FILES | {f"states/{name}.sls": case[0] for name, case in CASES.items()}
    master = Master(tmp_path_factory.mktemp("faults"), files, minions)
    return master.check(ignore=["no-header", "quirk"])


def of(report, minion):
    return [each for each in report["errors"] + report["warnings"] if minion in each["minions"]]


@pytest.mark.parametrize("name", CASES)
def test_a_fault_is_found_with_its_place(report, name):
    _, kind, place, cause = CASES[name]
    found, *others = of(report, f"node-{name}")
    place = f"states/files/{place}" if isinstance(place, str) else f"states/{name}.sls:{place}"
    assert (found["kind"], f"{found['file']}:{found['line'] or 0}") == (kind, place)
    assert cause in found["message"]
    assert found["minions"] == [f"node-{name}"]
    assert not others or name == "module"
    assert (found in report["warnings"]) == (kind == "extension")


def test_states_of_no_known_form_are_a_fault_of_their_own_minion(report):
    (found,) = of(report, "node-odd")
    assert found["message"].startswith("Salt cannot compile these states: ")


@pytest.mark.parametrize(
    ("top", "cause"),
    [("base: [sound]", "No targets"), ("base: {'*': [match: grains]}", "no matcher 'grains'")],
)
def test_a_top_file_that_salt_cannot_use_is_an_error(tmp_path, top, cause):
    (error,) = Master(tmp_path, {"states/top.sls": top, "states/sound.sls": ""}).check()["errors"]
    assert (error["file"], cause in error["message"]) == ("states/top.sls", True)


def test_a_sound_minion_has_no_finding_and_no_value_is_shown(report):
    assert of(report, "node-sound") == []
    assert [each["sls"] for each in report["unknown"]] == ["behind_unknown"]
    assert SECRET not in json.dumps(report)


READERS = {
    "grain": "grains.rack.row",
    "function": "salt['grains.get']('rack:row')",
    "whole": "(grains.rack | json | load_json).row",
    "copy": "dict(grains.rack).row",
    "loop": "grains.rack.values() | first",
    "pillar": "pillar.rack.row",
    "config": "salt['config.get']('own:row')",
    "opts": "opts.grains.rack.row",
    "match": "0 if salt['match.compound']('G@rack:row:0') else 1",
    "id": "0 if opts.id.endswith('042') else 1",
    "site": "salt['site.row']()",
}


def test_a_fault_that_one_minion_of_many_meets_is_found_however_it_is_read(tmp_path):
    minions = {f"node{n:03}": {"kernel": "Linux", "rack": {"row": int(n != 42)}} for n in range(45)}
    files = {f"states/{name}.sls": f"{{% do 1 / ({read}) %}}" for name, read in READERS.items()}
    files |= {
        "states/top.sls": f"base: {{'*': {[*READERS]}}}",
        "pillar/top.sls": "base: {'*': [all]}",
        "pillar/all.sls": "{rack: {{ grains.rack | json }}, own: {{ grains.rack | json }} }",
        "code/_modules/site.py": "def row(): return __pillar__['rack']['row']",
    }
    report = Master(tmp_path, files, minions, **{"saltern.render_functions": ["site.*"]}).check()
    found = {error["file"]: error["minions"] for error in report["errors"]}
    assert found == {f"states/{name}.sls": ["node042"] for name in READERS}
