# platforms: [linux, macos, windows]
# What a master and a minion both need: Salt's package repository, and Salt itself.
{% from 'salt/files/settings.jinja' import settings with context %}

include:
  - salt.repository

{% if settings.packages %}

salt_common_package:
  pkg.installed:
    - name: {{ settings.common_package | json }}
    - version: {{ salt['saltern.package_version'](settings) | json }}
    - require:
      - sls: salt.repository

salt_version:
  saltern.pinned:
    - name: {{ salt['saltern.version_pattern'](settings.version) | json }}
    - order: last
    - require:
      - pkg: salt_common_package
{% endif %}
