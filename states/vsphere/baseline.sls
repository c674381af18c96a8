# platforms: [esxi]
# What every host should have, from the pillar `vsphere:baseline`. A section that pillar leaves out
# is not managed. With test=True this is a compliance report.
{% set baseline = (pillar.get('vsphere') or {}).get('baseline') %}

{% if 'saltern.host_baseline' in salt %}
{%   for id, state in salt['saltern.host_baseline'](baseline).items() %}

{{ id | json }}: {{ state | json }}
{%   endfor %}
{% else %}
{%   include 'vsphere/files/first_baseline.jinja' %}
{% endif %}
