# platforms: [linux]
{% from 'salt/files/settings.jinja' import settings with context %}
{% set proxies = salt['saltern.vsphere_proxies'](settings) %}

vsphere_pyvmomi:
  pip.installed:
    - name: {{ proxies.pyvmomi | json }}

{% if proxies.ids %}

vsphere_proxy_config:
  saltern.config:
    - name: {{ (settings.config_dir ~ '/proxy.d/proxy.conf') | json }}
    - options: {{ proxies.config | json(sort_keys=False) }}
    - user: {{ settings.user | json }}

{% for key, source in proxies.signing_keys.items() %}

vsphere_proxy_signing_key:
  file.managed:
    - name: {{ key | json }}
    - source: {{ source | json }}
    - user: {{ settings.user | json }}
    - mode: '0644'
    - makedirs: true
    - dir_mode: '0700'
    - require_in:
      - saltern: vsphere_proxy_config
{% endfor %}
{% endif %}

{% for proxy in proxies.ids if settings.service_control == 'systemctl' %}

# The unit comes with the package salt-minion, and would leave a crashed proxy down.
vsphere_proxy_unit_{{ proxy }}:
  file.managed:
    - name: /etc/systemd/system/salt-proxy@{{ proxy }}.service.d/restart.conf
    - source: salt://vsphere/files/restart.conf
    - user: root
    - group: root
    - mode: '0644'
    - makedirs: true

vsphere_proxy_service_{{ proxy }}:
  service.running:
    - name: salt-proxy@{{ proxy }}
    - enable: true
    - watch:
      - pip: vsphere_pyvmomi
      - saltern: vsphere_proxy_config
      - file: vsphere_proxy_unit_{{ proxy }}
{% endfor %}
