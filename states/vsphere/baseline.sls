# platforms: [esxi]
# What every host should have, from the pillar `vsphere:baseline`. A section that pillar leaves out
# is not managed. With test=True this is a compliance report.
{% set baseline = (pillar.get('vsphere') or {}).get('baseline') or {} %}
{% set sections = ['ntp', 'dns', 'syslog', 'ssh', 'options', 'firewall'] %}

{% macro arguments(section) %}
{%   for key, value in baseline[section].items() %}
    - {{ key | json }}: {{ value | json }}
{%   endfor %}
{% endmacro %}

{% set wrong = baseline | reject('in', sections) | list if baseline is mapping else ['(itself)'] %}
{% if baseline is mapping %}
{%   for section, settings in baseline.items() if settings is not none and settings is not mapping %}
{%     do wrong.append(section) %}
{%   endfor %}
{% endif %}

{% if wrong %}

esxi_baseline_pillar:
  test.fail_without_changes:
    - comment: {{ ('vsphere:baseline maps each of ' ~ sections | join(', ') ~ ' to a mapping; look at: ' ~ wrong | join(', ')) | json }}

{% elif not baseline.values() | select | list %}

esxi_baseline_pillar:
  test.succeed_without_changes:
    - comment: This host's pillar has no vsphere:baseline

{% else %}

{% if baseline.get('dns') %}

esxi_dns:
  vmware_esxi.dns_config:
    {{- arguments('dns') }}
{% endif %}

{% if baseline.get('firewall') %}

esxi_firewall:
  vmware_esxi.firewall_config:
    - value: {{ baseline['firewall'] | json }}
{% endif %}

{% if baseline.get('ntp') %}

esxi_ntp:
  vmware_esxi.ntp_config:
{%   for key, value in dict({'service_running': True, 'service_policy': 'on', 'service_restart': True}, **baseline['ntp']).items() %}
    - {{ ('ntp_servers' if key == 'servers' else key) | json }}: {{ value | json }}
{%   endfor %}
{% endif %}

{% if baseline.get('syslog') %}

esxi_syslog:
  vmware_esxi.syslog_config:
    {{- arguments('syslog') }}
{% endif %}

{% if baseline.get('ssh') %}

esxi_ssh:
  vmware_esxi.service:
    - name: TSM-SSH
    {{- arguments('ssh') }}
{% endif %}

{% if baseline.get('options') %}

esxi_options:
  vmware_esxi.advanced_configs:
    - configs: {{ baseline['options'] | json }}
{% endif %}

{% endif %}
