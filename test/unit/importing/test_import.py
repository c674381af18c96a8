import json

import pytest
import salt.utils.yaml
import yaml
from jinja2 import Environment

from saltern.importing import tops
from support import REPO, write_tree
from support.repository import commit_all, git

pytestmark = pytest.mark.one_salt

LINUX = {"kernel": "Linux", "os_family": "Debian"}
MINIONS = {"web1": LINUX, "db1": LINUX, "salt": LINUX}
ROOTS = ("--file-root", "OLD/salt", "--pillar-root", "OLD/pillar")
PLAIN = {
    "salt/top.sls": "base:\n  '*': [motd]\n",
    "salt/motd.sls": "motd: test.nop\n",
    "pillar/top.sls": "base:\n  '*': [common]\n",
    "pillar/common.sls": "a: 1\n",
}
ESTATE = {
    "etc/master": """
        interface: 192.0.2.1
        file_roots:
          base: [OLD/salt, OLD/more, OLD/ntp-formula]
          dev: [OLD/dev]
        pillar_roots:
          base: [OLD/salt/pillar]
        extension_modules: OLD/ext
        mysql.pass: hunter2
        reactor: [{'salt/auth': [OLD/salt/reactor/auth.sls]}]
        ext_pillar:
          - tower: OLD/salt/pillar/tower.sls
          - stack: OLD/layers/stack.cfg
          - reclass: &reclass {inventory_base_uri: OLD/inventory, ignore_node_notfound: true}
          - rack: 7
        master_tops: {reclass: *reclass}
        """,
    "etc/master.d/groups.conf": "nodegroups: {web: 'web*', secret: 'vault*'}",
    "ext/pillar/rack.py": "def ext_pillar(minion_id, pillar, number):\n  return {'rack': number}",
    "salt/top.sls": """
        {%- set role = pillar.get('role') %}
        base:  # everything
            '*':
                - ntp
                - My-Motd
            {%- if role %}
            '{{ grains.id }}': [{{ role }}]
            {%- endif %}
        """,
    "salt/My-Motd/init.sls": """
        /etc/motd:
          file.managed:
            - source: salt://My-Motd/motd.j2
            - template: jinja
        """,
    "salt/My-Motd/motd.j2": "rack {{ pillar.rack }}",
    "salt/.gitignore": "*.j2\n",
    "salt/reactor/auth.sls": "",
    "salt/_modules/shout.py": "def it(text):\n  return text.upper()",
    "salt/_beacons/quiet.py": "",
    "more/My-Motd/motd.j2": "hidden by the first root",
    "more/web.sls": "web: test.nop",
    "more/db.sls": "db: {test.nop: [name: {{ salt['cmd.run']('hostname') }}]}",
    "salt/ntp/ntp.conf": "the site's own",
    "ntp-formula/ntp/init.sls": "/etc/ntp.conf: {file.managed: [source: 'salt://ntp/ntp.conf']}",
    "ntp-formula/ntp/ntp.conf": "the formula's",
    "ntp-formula/LICENSE": "",
    "salt/pillar/top.sls": """
        include: [more_top]
        base:
          salt: [common]
          web:
            - match: nodegroup
            - web
        """,
    "salt/pillar/more_top.sls": "base:\n  '*': [common]\n",
    "salt/pillar/common.sls": "site: {name: {{ salt['shout.it']('old') }}}",
    "salt/pillar/web.sls": "role: web\npassword: s3cret",
    "salt/pillar/tower.sls": "base:\n  - '*': [{shell: 'echo ${HOME}'}]\n",
    "layers/stack.cfg": "{{ minion_id }}.yml",
    "layers/db1.yml": "port: 5432",
    "inventory/nodes/db1.yml": "classes: [db]",
    "inventory/classes/db.yml": "applications: [db]\nparameters: {tier: data}",
}


def listing(folder):
    return {path: path.lstat().st_mtime_ns for path in folder.rglob("*")}


def test_a_whole_estate_is_moved_and_proven(move):
    move.write_old(ESTATE)
    move.write_minions(MINIONS)
    before = listing(move.old)
    command = ("import", "--config", "OLD/etc", "--minions", "minions.json")
    printed = move.saltern(*command)
    assert "The pillar and the states of 3 minions are the same as before." in printed
    assert listing(move.old) == before
    for told in "OLD/more/My-Motd/motd.j2", "interface", "mysql.pass", "file_roots:dev":
        assert f"\n  {told}\n" in printed

    staged = git(move.site, "diff", "--cached", "--name-only").split()
    for path in (
        *("states/My-Motd/motd.j2", "states/web.sls", "states/_beacons/quiet.py"),
        *("_modules/shout.py", "_pillar/rack.py", "formulas/ntp/LICENSE", "pillar/web.sls"),
        *("stack/db1.yml", "reclass/nodes/db1.yml"),
    ):
        assert path in staged
    assert not (move.site / "states/pillar").exists()
    options = move.read("pillar/salt/imported.sls")
    assert "hunter2" not in options + printed
    config = yaml.safe_load(options)["salt"]["master"]["config"]
    assert config["reactor"] == [{"salt/auth": ["/srv/salt/envs/base/states/reactor/auth.sls"]}]
    assert config["master_tops"]["reclass"] == {
        "inventory_base_uri": "/srv/salt/envs/__env__/reclass",
        "ignore_node_notfound": True,
    }

    on_branch = move.saltern("explain", "web1", "site:name", "--env", "x", "--unmask", "--json")
    assert json.loads(on_branch)["value"] == "OLD"
    report = json.loads(move.saltern("check", "--json"))
    assert "no-header" not in {each["kind"] for each in report["warnings"]}

    commit_all(move.site)
    move.saltern("headers", "--write")
    assert "compared instead:\n  db  (db1)\n" in move.saltern(*command)
    edits = {
        "pillar/web.sls": "role: web\npassword: other",
        "states/My-Motd/motd.j2": "new",
        "states/web.sls": "web: {test.nop: [name: other]}",
        "states/db.sls": ESTATE["more/db.sls"].replace("hostname", "uname"),
        "formulas/ntp/ntp/init.sls": "{{ no.such }}",
        "_modules/shout.py": "def it(text):\n  return text.swapcase()",
    }
    write_tree(move.site, edits)
    printed = move.saltern(*command, status=1)
    assert printed.startswith("Nothing is new.")
    for difference in (
        "pillar password is changed  (web1)",
        "the file /etc/motd is changed  (db1, salt, web1)",
        "the state web (test.nop) is changed in name  (web1)",
        "salt://db.sls is changed",
        "new error: formulas/ntp/ntp/init.sls:1",
        "the module _modules/shout.py is missing or changed",
    ):
        assert difference in printed
    assert "s3cret" not in printed


def test_a_minion_that_fails_on_both_sides_is_not_proven(move):
    move.write_old(PLAIN | {"pillar/common.sls": "a: {{ 1 / grains.cpus }}"})
    move.write_minions({"web1": {"cpus": 1}, "db1": {"cpus": 0}})
    printed = move.saltern("import", *ROOTS, "--minions", "minions.json", status=1)
    assert "OLD/pillar/common.sls:1" in printed
    assert printed.endswith("(db1)\n\nThe move is not proven for 1 of 2 minions.\n")


def test_no_secret_of_the_old_config_is_written_or_shown(move):
    config = """
        gitfs_remotes: [{'https://git.test/a': [password: hunter2]}, 'https://a:hunter2@git.test/b']
        token_expire: 60
        ext_pillar:
          - mongo: {password: hunter2, root_key: db}
        """
    move.write_old(PLAIN | {"salt/master": config, "salt/pki/master.pem": "hunter2"})
    printed = move.saltern("import", "--config", "OLD/salt", *ROOTS)
    assert "\n  gitfs_remotes\n" in printed and "\n  mongo\n" in printed
    assert "hunter2" not in printed + git(move.site, "diff", "--cached")
    config = yaml.safe_load(move.read("pillar/salt/imported.sls"))["salt"]["master"]["config"]
    assert config["ext_pillar"][0] == {"mongo": {"password": "CHANGE_ME", "root_key": "db"}}
    assert config["token_expire"] == 60


def test_clashes_stop_it_before_any_write_and_their_remedies_work(move):
    clashing = {
        "salt/salt/init.sls": "",
        "salt/salt/files/minion.conf": "",
        "salt/vsphere.sls": "",
        "salt/_pillar/tower/__init__.py": "",
        "salt/_modules/old.py": "print 'hello'",
        "pillar/salt/minion.sls": "a: 1",
        "pillar/masters.sls": "a: 1\nsalt:\n  master: {}",
    }
    move.write_old(PLAIN | clashing)
    (move.old / "salt/leak").symlink_to("../pillar")
    printed = move.saltern("import", *ROOTS, status=2)
    assert move.changes() == ""
    assert "the SLS salt is taken by states/salt/init.sls: --exclude states/salt\n" in printed
    assert "_modules/old.py:1: Python syntax error" in printed
    assert "link:\n  states/leak\n" in printed
    remedies = [line.split()[-1] for line in printed.splitlines() if ": --exclude " in line]
    assert len(remedies) == 5
    flags = [f"--exclude={place}" for place in (*remedies, "states/leak", "_modules/o*")]
    move.saltern("import", *ROOTS, *flags)
    assert "states/salt/" not in move.changes()


def test_another_run_takes_the_old_trees_changes_and_keeps_the_sites(move):
    move.write_old(PLAIN | {"salt/gone.sls": "", "salt/edited.sls": "", "salt/both.sls": ""})
    move.saltern("import", *ROOTS)
    commit_all(move.site)
    assert move.saltern("import", *ROOTS).startswith("Nothing is new.")
    assert move.changes() == ""

    write_tree(move.site, {"states/edited.sls": "# mine", "states/both.sls": "# mine"})
    move.write_old({"salt/top.sls": "base:\n  '*': [other]\n", "salt/both.sls": "# theirs"})
    (move.old / "salt/gone.sls").unlink()
    assert "old tree's:\n  states/both.sls\n" in move.saltern("import", *ROOTS, status=2)
    (move.site / "states/both.sls").unlink()
    assert "as they are:\n  states/edited.sls\n" in move.saltern("import", *ROOTS)
    assert (move.read("states/edited.sls"), move.read("states/both.sls")) == ("# mine", "# theirs")
    assert not (move.site / "states/gone.sls").exists()
    top = move.read("states/top.sls")
    assert "[other]" in top and "[motd]" not in top and top.count("- salt.master") == 1

    move.write_old({"second/top.sls": "base:\n  '*': [second]\n"})
    assert "states/top.sls" in move.saltern("import", "--file-root", "OLD/second", status=2)


def test_links_ignored_files_and_old_paths_are_named(move):
    more = {"outside/key.pem": "key", "pillar/.gitignore": "private.sls", "pillar/private.sls": ""}
    move.write_old(PLAIN | more | {"pillar/id.sls": "\n{% import_yaml 'OLD/pillar/x' as x %}"})
    git(move.old, "init", "-q")
    links = {"alias.sls": "motd.sls", "certs": "../outside", "loop": ".", "lost": "/no/such"}
    for name, target in links.items():
        (move.old / "salt" / name).symlink_to(target)
    printed = move.saltern("import", *ROOTS)
    assert (move.site / "states/alias.sls").is_symlink()
    assert move.read("states/certs/key.pem") == "key"
    for told in "OLD/salt/certs -> ", "OLD/salt/loop,", "OLD/salt/lost,", "pillar/private.sls":
        assert f"\n  {told}" in printed
    assert "pillar/id.sls:1" in printed


@pytest.mark.parametrize(
    ("files", "flags", "message"),
    [
        ({}, (), "name the old master's --config"),
        ({}, ("--file-root", "states"), "is this site's own"),
        ({}, (*ROOTS, "--exclude", "motd.sls"), "--exclude motd.sls matches nothing"),
        ({"salt/top.sls": "#!py\ndef run(): ..."}, ROOTS, "cannot be joined"),
        ({"salt/top.sls": "base: {'*': [a]}"}, ROOTS, "cannot be joined"),
        ({"master": "", "master.d/a.conf": "a: ["}, ("--config", "OLD"), "a.conf:2: not valid"),
        ({"master": "file_roots: {base: [OLD/x]}"}, ("--config", "OLD"), "no folder OLD/x"),
    ],
)
def test_bad_input_is_refused(move, files, flags, message):
    move.write_old(PLAIN | files)
    assert message in move.saltern("import", *flags, status=2)
    assert move.changes() == ""


@pytest.mark.parametrize("trim", [False, True])
@pytest.mark.parametrize(
    "theirs",
    [
        "base:\n  salt: [a]",
        "\ufeff---\r\n'base':\r\n\r\n    # why\r\n    salt:\r\n    - a\r\n",
        "#!yaml\nbase: &all\n salt: [a]\n",
        "{% set master = 'a' %}\n{{ saltenv }}:\n  salt: [{{ master }}]\n",
        "{% if false %}\nbase:\n  b: [b]\n{% else %}\nbase:\n{% if true %}\n   salt: [a]\n"
        "{% endif %}\n{% endif %}",
    ],
)
def test_top_files_as_people_write_them_serve_a_branch(theirs, trim):
    ours = tops.own_pillar((REPO / "pillar/top.sls").read_text())
    jinja = Environment(trim_blocks=trim, lstrip_blocks=trim)
    jinja.filters["json"] = json.dumps
    template = jinja.from_string(tops.join(ours, theirs, "top.sls"))
    top = salt.utils.yaml.safe_load(template.render(saltenv="x", opts={}))
    assert list(top) == ["x"]
    assert top["x"]["salt"] == ["a"]
    assert top["x"]["salt,"][:3] == [{"match": "list"}, "salt.imported", "salt.master"]


def test_the_record_of_format_1_is_read(move):
    """This sample is frozen. Only the record has the site's own top files."""
    originals = {
        "states/top.sls": "{{ saltenv | json }}:\n  first: [own]\n",
        "pillar/top.sls": "{{ saltenv | json }}:\n  first:\n    - salt.master\n",
    }
    record = {"format": 1, "sources": [], "originals": originals}
    files = {"states/motd.sls": "e3b0c44298fc1c14"}
    write_tree(move.site, {".saltern-import.json": json.dumps(record | {"files": files})})
    for top in originals:
        (move.site / top).unlink()
    write_tree(move.site, {"states/motd.sls": ""})
    move.write_old(PLAIN)
    move.saltern("import", *ROOTS)
    assert move.read("states/motd.sls") == PLAIN["salt/motd.sls"]
    assert "first: [own]" in move.read("states/top.sls")
