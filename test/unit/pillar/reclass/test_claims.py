"""A minion's id, grains and `pillar=` choose nothing that the inventory's author did not mean."""

import json

import pytest
import salt.pillar
from hypothesis import example, given, settings
from hypothesis import strategies as st

from saltern.pillar import PillarError
from support import write_tree
from support.pillar import GRAINS, master_options

SECRET = "hunter2"
# db1 alone may have the secret. Any other minion may join without a file.
TREE = {
    "nodes/db1.yml": f"exports: {{key: {SECRET}}}",
    "classes/role/db.yml": f"parameters: {{password: {SECRET}}}",
    "classes/role/web.yml": "",
    "classes/host/db1/init.yml": "classes: [host.db1.secrets]",
    "classes/host/db1/secrets.yml": "classes: [role.db]",
    "classes/facts.yml": """
        exports:
          owner: ${_reclass_:name:full}
        parameters:
          best: db1
          roles: {db1: {role: db}, old: {db1: {role: db}}}
          keys: $[ exports:key if exports:owner == self:_reclass_:name:full ]
    """,
    "classes/by_id.yml": "classes: ['host.${_reclass_:name:full}']",
    "classes/by_table.yml": "classes: ['role.${roles:${_reclass_:name:full}:role}']",
}
MAPPINGS = [
    r"/^(.*)$/ host.\\1",
    r"/^(.*)$/ role.${roles:\\1:role}",
    "/^db1$/ role.db",
    "db1 role.db",
    "* by_id",
    "* by_table",
]
PIECES = ["db1", "DB1", "old", "secrets", "init", "role", "db", "yml", "best", "${best}", "${", "}"]
PIECES += [".", "..", "/", ":", "*", "?", "[", "]", "$[", "\\", "\n", "\0", " ", "~", "="]
IDS = st.lists(st.sampled_from(PIECES), min_size=1, max_size=4).map("".join)


def received(site, minion, mapping):
    options = {"ignore_node_notfound": True, "ignore_class_notfound": True}
    try:
        return repr(site.pillar(minion, class_mappings=["* facts", mapping], **options))
    except PillarError as error:
        return str(error)


@pytest.mark.one_salt
@pytest.mark.usefixtures("settled")
def test_no_id_obtains_anothers_secret(site):
    site.write(TREE)
    # db1 gets it by each of the mappings, and by the query.
    assert all(received(site, "db1", mapping).count(SECRET) == 2 for mapping in MAPPINGS)

    @given(IDS.filter(lambda name: name != "db1"))
    @example("db1.secrets")
    @example("db1\n")
    @example("${best}")
    @example("old:db1")
    @settings(max_examples=200)
    def check(minion):
        for mapping in MAPPINGS:
            assert SECRET not in received(site, minion, mapping), mapping

    check()


def test_an_id_with_dots_or_a_colon_still_finds_its_own_data(site):
    tree = {"classes/host/web1.example.org.yml": "parameters: {k: 1}"}
    site.write(tree, table="parameters: {t: {'a:b': 2}, k: '${t:${_reclass_:name:full}}'}")
    options = {"ignore_node_notfound": True, "class_mappings": [r"/^(web.*)/ host.\\1", "a* table"]}
    assert site.parameters("web1.example.org", **options)["k"] == 1
    assert site.parameters("a:b", **options)["k"] == 2


def test_an_id_is_no_folder_for_mappings_by_path(site):
    options = {"ignore_node_notfound": True, "class_mappings_match_path": True}
    with pytest.raises(PillarError, match="cannot be mapped"):
        site.write(db="").pillar("prod/x", class_mappings=["prod/* db"], **options)


@pytest.mark.parametrize("lenient", [False, True])
def test_a_class_name_is_reported_as_it_was_written(site, caplog, lenient):
    site.write(n="classes: [a, 'x.${password}']", a=f"parameters: {{password: {SECRET}}}")
    try:
        site.pillar(ignore_class_notfound=lenient)
        report = caplog.text
    except PillarError as error:
        report = str(error)
    assert "'x.${password}' has no file" in report
    assert SECRET not in report


def test_pillar_on_the_command_line_chooses_no_class(site, tmp_path):
    site.write(TREE, n="classes: ['role.${role}']")
    roots = {"roots/top.sls": "base: {'*': [all]}", "roots/all.sls": "role: web"}
    source = {"reclass": site.options(propagate_pillar_data_to_reclass=True)}
    opts = master_options(write_tree(tmp_path, roots), ext_pillar=[source])
    compiler = salt.pillar.Pillar(opts, dict(GRAINS), "n", "base", pillar_override={"role": "db"})
    pillar = compiler.compile_pillar()
    assert (pillar["role"], "password" in pillar, "_errors" in pillar) == ("db", False, False)


MESSAGE = "-----BEGIN PGP MESSAGE-----\n\nhQEMA\n-----END PGP MESSAGE-----\n"


def test_ciphertext_that_nothing_will_decrypt_is_an_error(site):
    site.write(n="classes: [c]", c=f"#!yaml|gpg\nparameters: {json.dumps({'key': MESSAGE})}")
    with pytest.raises(PillarError, match=r"c\.yml:1: key is still GPG ciphertext"):
        site.pillar()
    for opts in ({"decrypt_pillar": ["key"]}, {"ext_pillar": [{"reclass": {}}, {"gpg": {}}]}):
        assert site.pillar(opts=opts)["key"] == MESSAGE


def test_a_secret_that_is_decrypted_later_gains_no_newline(site):
    site.write(n=json.dumps({"parameters": {"key": MESSAGE, "url": "me:${key}@db"}}))
    with pytest.raises(PillarError, match=r"n\.yml:1: url "):
        site.pillar(opts={"decrypt_pillar": ["key", "url"]})
