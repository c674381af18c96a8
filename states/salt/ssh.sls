# platforms: [linux]
{% from 'salt/files/settings.jinja' import settings with context %}

include:
  - salt.master

{% if settings.packages %}

salt_ssh_package:
  pkg.installed:
    - name: salt-ssh
    - version: {{ salt['saltern.package_version'](settings) | json }}
    - require:
      - pkg: salt_master_git
{% endif %}

{# A roster that is not in pillar was written by hand, and stays. #}
{% if settings.ssh.roster %}
{%   set roster = salt['saltern.ssh_roster'](settings) %}

salt_ssh_roster:
  file.managed:
    - name: {{ roster.file | json }}
    - contents: {{ roster.text | json }}
    - user: {{ salt['saltern.master_settings'](settings).user | json }}
    - mode: '0600'
    - show_changes: false
    - require:
      - {{ 'pkg: salt_ssh_package' if settings.packages else 'saltern: salt_master_config' }}
{% endif %}
