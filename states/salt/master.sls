# platforms: [linux]
{% from 'salt/files/settings.jinja' import settings with context %}
{% set master = salt['saltern.master_settings'](settings) %}
{% set config_file = settings.config_dir ~ '/master.d/master.conf' %}

include:
  - salt.minion

{% if settings.packages %}

salt_master_git:
  pkg.installed:
    - pkgs: [git, {{ settings.ssh_package }}]
    - require:
      - pkg: salt_common_package
    - require_in:
      - file: salt_master_envs
{% endif %}

salt_master_envs:
  file.directory:
    - name: {{ master.envs | json }}
    - user: {{ master.user | json }}
    - mode: '0750'
    - makedirs: true

salt_master_secrets:
  file.directory:
    - name: {{ (settings.config_dir ~ '/saltern') | json }}
    - user: {{ master.user | json }}
    - mode: '0700'
    - require:
      - file: salt_master_envs

{# A secret that is not in pillar was put there by hand, and keeps its content. #}
{% for path, pillar_key in master.secrets.items() %}

salt_master_{{ path.split('/')[-1] }}:
  file.managed:
    - name: {{ path | json }}
    - contents_pillar: {{ pillar_key | json }}
    - replace: {{ pillar_key is not none }}
    - user: {{ master.user | json }}
    - mode: '0600'
    - show_changes: false
    - require:
      - file: salt_master_secrets
    - require_in:
      - saltern: salt_master_base
    - watch_in:
      - saltern: salt_master_restart
{% endfor %}

{% if settings.master.gpg_key is not sameas false %}
{%   if settings.packages %}

salt_master_gpg:
  pkg.installed:
    - pkgs: {{ settings.gpg_packages | json }}
    - unless: command -v gpg && command -v gpg-agent
    - require_in:
      - saltern: salt_master_gpg_key
{%   endif %}

salt_master_gpg_key:
  saltern.gpg_key:
    - name: {{ master.gpg.keydir | json }}
    - label: {{ master.gpg.label | json }}
    - public: {{ master.gpg.public | json }}
    - user: {{ master.user | json }}
    - require:
      - file: salt_master_secrets
{% endif %}

# Before the config: a master without its code would serve pillar with parts missing.
salt_master_base:
  saltern.deployed:
    - name: {{ config_file | json }}
    - options: {{ master.config | json(sort_keys=False) }}
    - require:
      - file: salt_master_envs

salt_master_config:
  saltern.config:
    - name: {{ config_file | json }}
    - options: {{ master.config | json(sort_keys=False) }}
    - user: {{ master.user | json }}
    - require:
      - saltern: salt_master_base

salt_master_roots:
  file.managed:
    - name: {{ (settings.config_dir ~ '/master.d/roots.conf') | json }}
    - source: salt://salt/files/roots.conf.jinja
    - template: jinja
    - context: {roots: {{ master.roots | json(sort_keys=False) }}}
    - user: {{ master.user | json }}
    - mode: '0644'
    - require:
      - saltern: salt_master_config

salt_master_restart:
  saltern.after_the_run:
    - name: {{ master.service.name | json }}
    - control: {{ settings.service_control | json }}
    - enabled: {{ master.service.enabled | json }}
    - watch:
      - saltern: salt_master_config
      - file: salt_master_roots

salt_master_own_key:
  saltern.own_key_accepted:
    - name: {{ settings.config_dir | json }}
    - require:
      - saltern: salt_master_config

{% if settings.packages %}

# After the config, because Debian starts a daemon as it installs it.
salt_master_package:
  pkg.installed:
    - name: salt-master
    - version: {{ salt['saltern.package_version'](settings) | json }}
    - require:
      - pkg: salt_common_package
      - saltern: salt_master_restart

# The package hands this folder to the user `salt`, whichever user the master runs as.
salt_master_config_owner:
  file.directory:
    - name: {{ (settings.config_dir ~ '/master.d') | json }}
    - user: {{ master.user | json }}
    - recurse: [user]
    - onchanges:
      - pkg: salt_master_package
{% endif %}

{% if grains['os_family'] == 'RedHat' %}

# Salt's RPM keeps this file from all but root, and the master's checks of a commit read it too.
salt_master_main_config:
  file.managed:
    - name: {{ (settings.config_dir ~ '/master') | json }}
    - create: false
    - replace: false
    - user: {{ master.user | json }}
    - require:
      - {{ 'pkg: salt_master_package' if settings.packages else 'saltern: salt_master_config' }}
{% endif %}

{% if settings.service_control == 'systemctl' %}

salt_master_firewall:
  saltern.ports_open:
    - name: {{ settings.config_dir | json }}
    - options: {{ master.config | json(sort_keys=False) }}
    - zone: {{ settings.master.firewalld_zone | json }}

salt_master_service:
  service.{{ 'running' if master.service.enabled else 'disabled' }}:
    - name: {{ master.service.name | json }}
    - enable: {{ master.service.enabled | json }}
    - require:
      - saltern: salt_master_restart
{%   if settings.packages %}
      - pkg: salt_master_package
    # A minion that starts before its master waits out a long timeout.
    - require_in:
      - pkg: salt_minion_package
{%   endif %}

# A master that runs as `salt` cannot restart itself on new code, so it asks systemd.
{%   for kind in ['service', 'path'] %}

salt_master_restarter_{{ kind }}:
  file.managed:
    - name: /etc/systemd/system/saltern-restart.{{ kind }}
    - source: salt://salt/files/restart.{{ kind }}.jinja
    - template: jinja
    - context:
        request: {{ master.restart_request | json }}
        service: {{ master.service.name | json }}
    - user: root
    - group: root
    - mode: '0644'
    - watch_in:
      - service: salt_master_restarter
{%   endfor %}

salt_master_restarter:
  service.running:
    - name: saltern-restart.path
    - enable: true
{% endif %}

salt_master_own_minion:
  saltern.config:
    - name: {{ (settings.config_dir ~ '/minion.d/local_master.conf') | json }}
    - options: {{ master.own_minion | json }}
    - user: {{ settings.user | json }}
    - require:
      - saltern: salt_master_own_key
    - watch_in:
      - saltern: salt_minion_restart
