# platforms: [linux, macos, windows]
{% from 'salt/files/settings.jinja' import settings with context %}
{% set minion = settings.minion %}

include:
  - salt

salt_minion_config:
  saltern.config:
    - name: {{ (settings.config_dir ~ '/minion.d/minion.conf') | json }}
    - options: {{ minion.config | json(sort_keys=False) }}
    - user: {{ settings.user | json }}

{% if settings.service_control == 'windows' %}
{%   if minion.service.enabled %}

# Salt leaves this to a scheduled task, which waits only two seconds.
salt_minion_restart:
  module.run:
    - service.restart:
      - name: {{ minion.service.name | json }}
    - order: last
    - onchanges:
      - saltern: salt_minion_config
{%   endif %}
{% else %}

salt_minion_restart:
  saltern.after_the_run:
    - name: {{ minion.service.name | json }}
    - control: {{ settings.service_control | json }}
    - enabled: {{ minion.service.enabled | json }}
    - watch:
      - saltern: salt_minion_config
{% endif %}

{% if settings.packages %}

# After the config, because Debian starts a daemon as it installs it.
salt_minion_package:
  pkg.installed:
    - name: salt-minion
    - version: {{ salt['saltern.package_version'](settings) | json }}
    - require:
      - pkg: salt_common_package
      - saltern: salt_minion_restart

# Salt's DEB hands this folder to the user `salt`, although the minion does not run as that user.
salt_minion_config_owner:
  file.directory:
    - name: {{ (settings.config_dir ~ '/minion.d') | json }}
    - user: {{ settings.user | json }}
    - recurse: [user]
    - onchanges:
      - pkg: salt_minion_package
{% endif %}

{% if settings.service_control in ['systemctl', 'launchctl', 'windows'] %}

salt_minion_service:
  service.{{ 'running' if minion.service.enabled else 'disabled' }}:
    - name: {{ minion.service.name | json }}
    - enable: {{ minion.service.enabled | json }}
    - require:
      - saltern: salt_minion_{{ 'config' if settings.service_control == 'windows' else 'restart' }}
{%   if settings.packages %}
      - pkg: salt_minion_package
{%   endif %}
{% endif %}
