# platforms: [linux]
# An orchestration: each host of a cluster in turn enters maintenance mode, takes the states in
# `sls`, reboots if asked to, and leaves maintenance mode. The first failure ends the run.
#
#   salt-run state.orchestrate vsphere.rolling_maintenance \
#     pillar='{rolling: {parent: vc1, cluster: prod, sls: [vsphere.baseline], reboot: true}}'
{% set rolling = pillar.get('rolling') %}
{% set plan = salt['saltern.rolling_maintenance'](rolling) %}

{% if plan.refusal %}

rolling_maintenance_refused:
  test.fail_without_changes:
    - comment: {{ plan.refusal | json }}
{% endif %}

{% for step in plan.steps %}

{{ step.id | json }}:
  salt.{{ 'state' if step.sls else 'function' }}:
    - tgt: {{ [step.minion] | json }}
    - tgt_type: list
    - expect_minions: True
    - timeout: 60
    - failhard: True
{%   if step.sls %}
    - sls: {{ step.sls | json }}
    - saltenv: {{ saltenv | json }}
{%   else %}
    - name: {{ step.function | json }}
    - kwarg: {{ step.arguments | json }}
{%   endif %}
{%   if not loop.first %}
    - require:
      - salt: {{ loop.previtem.id | json }}
{%   endif %}
{% endfor %}
