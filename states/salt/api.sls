# platforms: [linux]
{% from 'salt/files/settings.jinja' import settings with context %}
{% set service = settings.api.service %}

include:
  - salt.master

{% if service.enabled %}
{%   set user = salt['saltern.master_settings'](settings).user %}
{%   set api = salt['saltern.api_settings'](settings) %}
{%   if api.certificate %}
{%     if settings.packages %}

salt_api_openssl:
  pkg.installed:
    - name: openssl
    - unless: command -v openssl
    - require_in:
      - cmd: salt_api_certificate
{%     endif %}

salt_api_certificate:
  cmd.run:
    - name: >-
        mkdir -p "$FOLDER" && openssl req -x509 -days 3650 -subj /CN=salt-api -addext "subjectAltName=$NAMES"
        -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout "$KEY" -out "$CERTIFICATE"
    - env:
        FOLDER: {{ api.certificate.folder | json }}
        NAMES: {{ api.certificate.names | json }}
        KEY: {{ api.certificate.ssl_key | json }}
        CERTIFICATE: {{ api.certificate.ssl_crt | json }}
    - umask: '077'
    - creates: {{ [api.certificate.ssl_key, api.certificate.ssl_crt] | json }}
    - require:
      - saltern: salt_master_own_key
    - watch_in:
      - saltern: salt_api_restart

salt_api_certificate_owner:
  file.directory:
    - name: {{ api.certificate.folder | json }}
    - user: {{ user | json }}
    - mode: '0700'
    - recurse: [user]
    - require:
      - cmd: salt_api_certificate
    - require_in:
      - saltern: salt_api_config
{%   endif %}

salt_api_config:
  saltern.config:
    - name: {{ api.file | json }}
    - options: {{ api.config | json }}
    - user: {{ user | json }}
    - require:
      - saltern: salt_master_config
    - watch_in:
      - saltern: salt_api_restart
{%   if settings.packages %}

# After the config, because Debian starts a daemon as it installs it.
salt_api_package:
  pkg.installed:
    - name: salt-api
    - version: {{ salt['saltern.package_version'](settings) | json }}
    - require:
      - pkg: salt_master_package
      - saltern: salt_api_restart
{%   endif %}
{% endif %}

salt_api_restart:
  saltern.after_the_run:
    - name: {{ service.name | json }}
    - control: {{ settings.service_control | json }}
    - enabled: {{ service.enabled | json }}
    - watch:
      - saltern: salt_master_config

{% if settings.service_control == 'systemctl' %}

salt_api_service:
  service.{{ 'running' if service.enabled else 'disabled' }}:
    - name: {{ service.name | json }}
    - enable: {{ service.enabled | json }}
    - require:
      - saltern: salt_api_restart
{%   if settings.packages and service.enabled %}
      - pkg: salt_api_package
{%   endif %}
{% endif %}
