# platforms: [linux]
{%- from 'salt/files/settings.jinja' import settings with context %}
{%- from 'vsphere/files/proxies.jinja' import proxies, proxy_config, pyvmomi with context %}

vsphere_pyvmomi:
  pip.installed:
    - name: {{ pyvmomi | json }}

{%- if proxies %}

vsphere_proxy_config:
  saltern.config:
    - name: {{ (settings.config_dir ~ '/proxy.d/proxy.conf') | json }}
    - options: {{ proxy_config | json }}
    - user: {{ settings.user | json }}
{%- endif %}

{%- for proxy in proxies if settings.service_control == 'systemctl' %}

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
{%- endfor %}
