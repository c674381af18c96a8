"""Secrets that real GPG encrypts: none is parsed as a reference or served as ciphertext."""

import json

import pytest

from support.pillar import MINION
from support.signing import Keyring

PASSWORD = "hun${ter2}"


@pytest.fixture(scope="module")
def keys():
    with Keyring() as keyring:
        yield str(keyring.home), keyring.encrypt(f"{PASSWORD}\n")


@pytest.fixture
def compiled(site, keys):
    """Compile one file, in which GOOD, BAD and CUT are messages, in one of the three ways."""
    folder, good = keys
    lines = good.splitlines(keepends=True)
    messages = {"GOOD": good, "BAD": "".join(lines[:2] + lines[3:]), "CUT": "".join(lines[:-1])}

    def run(way, text, *more, **options):
        for name, message in messages.items():
            text = text.replace(name, json.dumps(message))
        options = {"gpg_keydir": folder, "saltern.references": True, **options}
        if way == "ordinary":
            return site.roots(text).compile(*more, **options)
        site.write({"tower.sls": "base: [a]", "stack.cfg": "a", "a": text})
        return site.compile(getattr(site, way), *more, **options)

    return run


def test_a_decrypted_password_holds_no_reference(compiled):
    pillar = compiled("tower", "#!yaml|gpg\nuser: u\npassword: GOOD\nurl: ${user}:${password}@db")
    assert pillar == {"user": "u", "password": PASSWORD, "url": f"u:{PASSWORD}@db"}


def test_nor_does_what_a_function_of_salts_returns(compiled, monkeypatch):
    monkeypatch.setenv("A_PASSWORD", PASSWORD)
    call = "salt['environ.get']('A_PASSWORD')"
    text = f"a: 1\nb: {{{{ {call} }}}}${{a}}\nc: {{{{ {call} | replace('${{', '\\\\${{') }}}}"
    assert compiled("tower", text) == {"a": 1, "b": f"{PASSWORD}1", "c": PASSWORD}


@pytest.mark.parametrize("message", ["BAD", "CUT"])
@pytest.mark.parametrize(
    ("way", "shebang", "more", "options"),
    [
        ("tower", "#!yaml|gpg", [], {"__role": "minion"}),
        ("ordinary", "#!yaml|gpg", [], {}),
        ("stack", "", [], {"decrypt_pillar": ["db"]}),
        ("stack", "", [{"gpg": {}}], {}),
    ],
)
def test_what_cannot_be_decrypted_is_an_error(compiled, message, way, shebang, more, options):
    pillar = compiled(way, f"{shebang}\ndb: {{password: {message}}}", *more, **options)
    assert "db" in str(pillar["_errors"]) and "BEGIN" not in str(pillar["_errors"])
    assert not pillar.get("db", {}).get("password")


@pytest.mark.parametrize(
    ("way", "start"), [("stack", ""), ("tower", "# Secrets\n"), ("ordinary", "\n")]
)
def test_a_shebang_that_nothing_obeys(compiled, way, start):
    text = (
        f"{start}#!yaml|gpg\npassword: GOOD" if way != "ordinary" else "# \n#!gpg\npassword: GOOD"
    )
    pillar = compiled(way, text)
    assert "password is still GPG ciphertext" in str(pillar.pop("_errors"))
    assert not pillar
    assert compiled(way, text, {"gpg": {}}) == {"password": PASSWORD}


def test_ciphertext_that_nobody_was_to_decrypt_is_data(compiled, keys):
    assert compiled("tower", "for_the_minion: GOOD") == {"for_the_minion": keys[1]}


@pytest.mark.parametrize("role", ["master", "minion"])
def test_a_reference_to_what_is_decrypted_later(compiled, role):
    options = {"decrypt_pillar": ["db"], "__role": role}
    pillar = compiled("tower", "db: {a: GOOD, b: '${db:a}', c: 'u:${db:a}'}", **options)
    assert pillar == {"db": {"a": PASSWORD, "b": PASSWORD, "c": f"u:{PASSWORD}"}}
    pillar = compiled("tower", "db: {a: GOOD, url: 'u:${db:a}@db'}", **options)
    assert "db:url has text after a GPG message" in pillar["_errors"][0]
    pillar = compiled("tower", "db: {a: GOOD}\ncopy: ${db:a}", **options)
    assert "a:2: copy copies a GPG message" in pillar["_errors"][0]


def test_a_template_that_copies_what_is_decrypted_later(compiled):
    text = "{% set s %}GOOD{% endset %}db: {{ s }}\ncopy: {{ s }}"
    pillar = compiled("stack", text, decrypt_pillar=["db"])
    assert "copy is still GPG ciphertext" in pillar.pop("_errors")[0]
    assert pillar == {"db": PASSWORD, "copy": None}


def test_a_grain_cannot_choose_the_masters_keys(site, keys):
    pillar = site.roots("a: 1").compile(grains={"id": MINION, "gpg_keydir": keys[0]})
    assert pillar == {"_errors": ["the grain gpg_keydir needs the master option of that name"]}
