import layout
from support import write_tree


def test_each_convention_is_checked(tmp_path):
    header = "# platforms: [linux]\n"
    good = {
        "states/web/init.sls": header,
        "states/web/defaults.yaml": "",
        "states/web/files/site.conf.jinja": f"{layout.MANAGED}\n{{{{ x }}}}",
        "pillar/web/common.sls": "",
    }
    bad = {
        "states/web/Bad-Name.sls": header,
        "states/web/deep/er.sls": header,
        "states/web/undeclared.sls": "",
        "states/web/stray.conf": "",
        "states/web/files/unmarked.conf": "",
        "states/web/files/template.conf": f"{layout.MANAGED}\n{{{{ x }}}}",
    }
    write_tree(tmp_path, good | bad | {"_modules/x.py": ""})
    named = [problem.split(":")[0] for problem in layout.problems(tmp_path)]
    assert sorted(named) == sorted([*bad, "states/_modules"])
