# platforms: [linux]
# Runs a hub beside this minion for each provider in its pillar `identity_providers`.
{%- from 'salt/files/settings.jinja' import settings with context %}
{%- import_yaml 'identities/defaults.yaml' as needs %}
{#- The minion looks for the engine and the providers only as it starts. #}
{%- do salt['saltutil.sync_all'](saltenv=saltenv, refresh=False) %}
{%- set plan = salt['identities.plan'](needs, settings.minion.config.get('engines')) %}

include:
  - salt.minion

# Of two files with `engines`, Salt takes the later name. So this has those of minion.conf too.
identities_config:
  saltern.config:
    - name: {{ (settings.config_dir ~ '/minion.d/providers.conf') | json }}
    - options: {engines: {{ plan.engines | json }}}
    - user: {{ settings.user | json }}
    - watch_in:
      - saltern: salt_minion_restart

{%- if plan.pip and settings.packages %}

identities_python_packages:
  pip.installed:
    - pkgs: {{ plan.pip | json }}
    - watch_in:
      - saltern: salt_minion_restart
{%- endif %}

{%- if plan.pkg and settings.packages %}

identities_system_packages:
  pkg.installed:
    - pkgs: {{ plan.pkg | json }}
{%- endif %}

identities_follow_pillar:
  identities.refreshed:
    - order: last
