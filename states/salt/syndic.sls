# platforms: [linux]
{% from 'salt/files/settings.jinja' import settings with context %}
{% set service = settings.syndic.service %}

include:
  - salt.master

{% if service.enabled %}
{%   set syndic = salt['saltern.syndic_settings'](settings) %}
{%   set user = salt['saltern.master_settings'](settings).user %}

salt_syndic_config:
  saltern.config:
    - name: {{ syndic.file | json }}
    - options: {{ syndic.config | json }}
    - user: {{ user | json }}
    - require:
      - saltern: salt_master_own_key
    - watch_in:
      - saltern: salt_syndic_restart

# The syndic makes itself the owner of this folder, in which the master notes its running jobs.
salt_syndic_shared_jobs:
  file.directory:
    - name: {{ syndic.jobs | json }}
    - group: {{ user | json }}
    - mode: '0770'
    - require:
      - {{ 'pkg: salt_master_package' if settings.packages else 'saltern: salt_master_config' }}
    - require_in:
      - saltern: salt_syndic_restart
{%   if settings.packages %}

# After the config, because Debian starts a daemon as it installs it.
salt_syndic_package:
  pkg.installed:
    - name: salt-syndic
    - version: {{ salt['saltern.package_version'](settings) | json }}
    - require:
      - pkg: salt_master_package
      - saltern: salt_syndic_restart
{%   endif %}
{% endif %}

# A syndic reads the config of both.
salt_syndic_restart:
  saltern.after_the_run:
    - name: {{ service.name | json }}
    - control: {{ settings.service_control | json }}
    - enabled: {{ service.enabled | json }}
    - watch:
      - saltern: salt_master_config
      - saltern: salt_minion_config

{% if settings.service_control == 'systemctl' %}

salt_syndic_service:
  service.{{ 'running' if service.enabled else 'disabled' }}:
    - name: {{ service.name | json }}
    - enable: {{ service.enabled | json }}
    - require:
      - saltern: salt_syndic_restart
{%   if settings.packages and service.enabled %}
      - pkg: salt_syndic_package
{%   endif %}
{% endif %}
