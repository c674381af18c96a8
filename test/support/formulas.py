"""A generated estate of formulas in the community's style, whose states write below one folder.

Each formula has a `map.jinja` over three YAML files, which its SLS files and its main template
import, and twelve states. Its pillar is ordinary pillar.
"""

import random

import yaml

WORDS = "audit backup cache index limit proxy queue relay spool store token worker".split()  # noqa: SIM905
ROLES = 12

MAP = """\
{% import_yaml '@/defaults.yaml' as defaults %}
{% import_yaml '@/osfamilymap.yaml' as by_family %}
{% import_yaml '@/osmap.yaml' as by_os %}
{% set system = salt['grains.filter_by'](by_os, grain='os', merge=salt['config.get']('@', {})) %}
{% set family = salt['grains.filter_by'](by_family, grain='os_family', merge=system) %}
{% set settings = salt['grains.filter_by']({'default': defaults}, merge=family) %}
"""
START = """\
# platforms: [linux]
{% from tpldir ~ '/map.jinja' import settings with context %}
"""
FOLDERS = """\
{% for below in '', '/conf.d', '/data' %}
@_folder{{ below }}:
  file.directory:
    - name: {{ settings.root }}{{ below }}
    - mode: '0755'
    - makedirs: true
{% endfor %}
"""
CONFIG = """\
include: [.folders]
@_config:
  file.managed:
    - name: {{ settings.root }}/main.conf
    - source: [salt://@/files/{{ grains.os_family }}/main.jinja, salt://@/files/main.jinja]
    - template: jinja
    - require: [sls: @.folders]
{% for section in settings.sections %}
@_section_{{ section }}:
  file.managed:
    - name: {{ settings.root }}/conf.d/{{ section }}.conf
    - source: salt://@/files/section.jinja
    - template: jinja
    - context: {{ {'section': section, 'options': settings.options} | json }}
    - require: [sls: @.folders]
@_data_{{ section }}:
  file.managed:
    - name: {{ settings.root }}/data/{{ loop.index }}.txt
    - source: salt://@/files/{{ loop.index }}.txt
    - require: [sls: @.folders]
{% endfor %}
"""
SERVICE = """\
include: [.config]
@_package:
  test.nop:
    - name: {{ settings.package }}
@_service:
  test.nop:
    - name: {{ settings.service }}
    - watch: [file: @_config]
"""
OPTIONS = "{% for key, value in OPTIONS | dictsort %}{{ key }} = {{ value }}\n{% endfor %}"
FORMULA = {
    "init.sls": "# platforms: [linux]\ninclude: [.folders, .config, .service]\n",
    "map.jinja": MAP,
    "folders.sls": START + FOLDERS,
    "config.sls": START + CONFIG,
    "service.sls": START + SERVICE,
    "files/main.jinja": "{% from '@/map.jinja' import settings with context %}"
    "owner = {{ settings.owner }}\n" + OPTIONS.replace("OPTIONS", "settings.options"),
    "files/section.jinja": "[{{ section }}]\n" + OPTIONS.replace("OPTIONS", "options"),
    "osfamilymap.yaml": "Debian: {owner: adm}\nRedHat: {owner: wheel, package: '@-server'}\n",
    "osmap.yaml": "Ubuntu: {service: '@d'}\ndefault: {}\n",
}


def estate(formulas=24):
    """{path: text} of `states/` and `pillar/`. The grain `target` names the folder to write in."""
    pick, files = random.Random(1), {}
    names = [f"formula{number:02}" for number in range(formulas)]

    def options(count):
        return {
            f"{pick.choice(WORDS)}_{pick.randrange(9)}": pick.randrange(9999) for _ in range(count)
        }

    for name in names:
        defaults = {"package": name, "service": name, "owner": "root", "options": options(30)}
        own = {path: text.replace("@", name) for path, text in FORMULA.items()}
        own["defaults.yaml"] = yaml.safe_dump(defaults | {"sections": pick.sample(WORDS, 3)})
        own["defaults.yaml"] += f"root: {{{{ grains.target }}}}/{name}\n"
        own |= {f"files/{n}.txt": " ".join(pick.choices(WORDS, k=200)) for n in (1, 2, 3)}
        files |= {f"states/{name}/{path}": text for path, text in own.items()}
    layers = {"everyone": names} | {f"roles/role{n}": names[n::ROLES] for n in range(ROLES)}
    for layer, members in layers.items():
        data = {name: {"options": options(4)} for name in members}
        files[f"pillar/{layer}.sls"] = yaml.safe_dump(data)
    by_role = "".join(f"  'G@roles:role{n}': [roles.role{n}]\n" for n in range(ROLES))
    return files | {
        "pillar/top.sls": "{{ saltenv }}:\n  '*': [everyone]\n" + by_role,
        "states/top.sls": f"{{{{ saltenv }}}}:\n  '*': [{', '.join(names)}]\n",
    }
