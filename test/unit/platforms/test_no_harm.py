"""Whatever the gate does not refuse comes out as it does from Salt's own renderers."""

import re
import subprocess
import tempfile

import pytest
import salt.loader
import salt.state

from support import REPO
from support.platforms import Site

GATES = ["jinja", "yaml", "py", "pyobjects", "pydsl", "mako", "yamlex", "tomlmod"]
FACTS = """
{%- from 'lib/map.jinja' import port with context %}
{%- import_yaml 'lib/defaults.yaml' as defaults %}
{%- set facts = [sls, slspath, tpldir, tplfile, saltenv, grains.os, opts.id, pillar.get('plain'),
    salt['test.echo']('a'), salt.test.echo('b'), port, defaults, proxy is defined] %}
"""
STATES = {
    "jinja": ("", FACTS + "a:\n  test.nop:\n    - facts: {{ facts | json }}\n    - mode: 0644"),
    "included": ("", "include: [.jinja]\nextend: {a: {test: [{name: b}]}}"),
    "imported": ("", "{% include 'lib/windows.sls' %}"),
    "crlf": ("", "a:\r\n  test.nop:\r\n    - text: |\r\n        caf\u00e9\r\n"),
    "empty": ("", ""),
    "yaml": ("#!yaml", "a: {test.nop: [{text: '{{ raw }}'}]}"),
    "yamlex": ("#!jinja|yamlex", "a: {test.nop: [{os: {{ grains.os }} }]}"),
    "gpg": ("#!jinja|yaml|gpg", "a:\n  test.nop:\n    - secret: CIPHERTEXT"),
    "stateconf": ("#!stateconf yaml . jinja", ".a: test.nop"),
    "py": (
        "#!py",
        "def run():\n"
        "    facts = [__sls__, __env__, __grains__['os'], __opts__['id'], __pillar__['plain']]\n"
        "    return {'a': {'test.nop': [{'facts': facts + [__salt__['test.echo'](1)]}]}}",
    ),
}
BROKEN = {
    "bad_jinja": ("", "a: b\nc: {{ missing.key }}"),
    "bad_yaml": ("", "a: b\n\tc: d"),
    "twice": ("", "a: test.nop\na: test.nop"),
    "bad_option": ("#!jinja -x|yaml", "a: test.nop"),
    "bad_py": ("#!py", "def run():\n    return 1 / 0"),
}
WINDOWS = "# platforms: [windows]\n"


@pytest.fixture(scope="module")
def keys():
    """A keyring and a secret encrypted for it. The agent's socket needs a short path."""
    with tempfile.TemporaryDirectory(prefix="gpg") as home:
        gpg = ["gpg", "--homedir", home, "--batch", "--quiet", "--passphrase", ""]
        try:
            subprocess.run([*gpg, "--quick-gen-key", "salt", "future-default"], check=True)
            yield home, subprocess.check_output([*gpg, "-ear", "salt"], input="hunter2", text=True)
        finally:
            subprocess.run(["gpgconf", "--homedir", home, "--kill", "gpg-agent"], check=True)


@pytest.fixture(scope="module")
def both(tmp_path_factory, keys):
    """Run a function on a minion with the gate and on one without. Return their one answer."""
    home, ciphertext = keys
    secret = '"' + ciphertext.replace("\n", "\\n") + '"'
    files = {
        "states/lib/map.jinja": WINDOWS + "{% set port = grains.osrelease | int %}",
        "states/lib/defaults.yaml": WINDOWS + "workers: 4",
        "states/lib/windows.sls": WINDOWS + "a: test.nop",
        "states/lib/motd.jinja": WINDOWS + "{{ grains.os }} {{ who }}\n",
        "states/top.sls": WINDOWS + "base: {'{{ grains.id }}': [declared.jinja]}",
        "states/objects.sls": "#!pyobjects\n# platforms: [any]\nTest.nop('a', os=grains('os'))",
        "pillar/top.sls": WINDOWS + "base: {'*': [plain, python, secret]}",
        "pillar/plain.sls": WINDOWS + "plain: {{ grains.os }} {{ sls }}",
        "pillar/python.sls": "#!py\n# platforms: nonsense\ndef run():\n    return {'py': __env__}",
        "pillar/secret.sls": f"#!yaml|gpg\n{WINDOWS}secret: {secret}",
    }
    for name, (shebang, body) in (STATES | BROKEN).items():
        for folder, comment in (("declared", "# platforms: [linux]"), ("undeclared", "# Old")):
            text = f"{shebang}\n{comment}\n{body.replace('CIPHERTEXT', secret)}".lstrip()
            files[f"states/{folder}/{name}.sls"] = text.encode()
    root = tmp_path_factory.mktemp("site")
    sites = {gate: Site(root, files, gate=gate, gpg_keydir=home) for gate in (False, True)}

    def compare(probe):
        stock, gated = probe(sites[False]), probe(sites[True])
        assert repr(gated) == repr(stock)
        return gated

    # Twice, to show that neither minion's renderers leak into the other's runs.
    for gate, site in [*sites.items()] * 2:
        assert ("a" in site.call("state.show_sls", "lib.windows")) is not gate
        assert ("a" in render(site, ["lib.windows"])["lib.windows"][0]) is not gate
    return compare


def render(site, names):
    with salt.state.HighState(site.opts) as highstate:
        return {name: highstate.render_state(name, "base", set(), {"base": []}) for name in names}


@pytest.mark.parametrize("folder", ["declared", "undeclared"])
def test_states(both, folder):
    rendered = both(lambda site: render(site, [f"{folder}.{name}" for name in STATES]))
    assert [errors for _, errors in rendered.values() if errors] == []
    assert [name for name, (high, _) in rendered.items() if not high] == [f"{folder}.empty"]
    assert {"secret": "hunter2"} in rendered[f"{folder}.gpg"][0]["a"]["test"]


def test_pyobjects(both):
    high, errors = both(lambda site: render(site, ["objects"]))["objects"]
    assert (errors, high["a"]["test"][0]) == ([], {"os": "Debian"})


def test_errors(both):
    def messages(site):
        rendered = render(site, [f"declared.{name}" for name in BROKEN])
        return [re.sub(r"0x\w+", "", errors[0]) for _, errors in rendered.values()]

    assert all("failed" in message for message in both(messages))


def test_pillar_and_top_files(both):
    pillar = both(lambda site: site.opts["pillar"])
    assert pillar == {"plain": "Debian plain", "py": "base", "secret": "hunter2"}
    assert both(lambda site: site.call("state.show_top")) == {"base": ["declared.jinja"]}


def test_file_templates_and_renders_on_demand(both, tmp_path):
    def manage(site):
        (tmp_path / "motd").unlink(missing_ok=True)
        template = {"source": "salt://lib/motd.jinja", "template": "jinja", "context": {"who": 7}}
        site.call("state.single", "file.managed", str(tmp_path / "motd"), **template)
        return (tmp_path / "motd").read_text()

    assert both(manage) == WINDOWS + "Debian 7\n"
    path, text = "salt://lib/windows.sls", WINDOWS + "a: {{ 1 + 1 }}"
    assert both(lambda site: site.call("slsutil.renderer", path)) == {"a": "test.nop"}
    assert both(lambda site: site.call("slsutil.renderer", string=text)) == {"a": 2}


def test_the_same_renderers_are_there_with_the_same_manuals(both):
    def manuals(site):
        renderers = salt.loader.render(site.opts, {})
        names = [name.removesuffix("mod") for name in GATES]
        return {name: renderers[name].__doc__ for name in names if name in renderers}

    assert {"jinja", "yaml", "py"} <= set(both(manuals))
    gate = REPO / "_renderers/jinja.py"
    gates = [path.stem for path in REPO.glob("_renderers/*.py") if path.resolve() == gate]
    assert sorted(gates) == sorted([*GATES, "saltern_spare_jinja", "saltern_spare_yaml"])
