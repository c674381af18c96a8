# platforms: [linux, macos, windows]
{% from 'salt/files/settings.jinja' import settings with context %}
{% set family = grains['os_family'] %}

{% if not (settings.packages and settings.repository.enabled and family in ['Debian', 'RedHat']) %}

# A requisite on this file needs a state in it.
salt_repository:
  test.succeed_without_changes:
    - comment: Salt's package repository is not managed here
{% else %}
{% set repository = salt['saltern.package_repository'](settings) %}
{# These are the paths of Salt's install guide, so that a host set up by hand has no second copy. #}
{% set gpg, key, file, template = {
  'Debian': ['gpg', '/etc/apt/keyrings/salt.asc', '/etc/apt/sources.list.d/salt.sources', 'salt.sources'],
  'RedHat': ['gnupg2', '/etc/pki/rpm-gpg/RPM-GPG-KEY-salt', '/etc/yum.repos.d/salt.repo', 'salt.repo'],
}[family] %}

salt_repository_gpg:
  pkg.installed:
    - name: {{ 'gnupg' if grains['os'] == 'VMware Photon OS' else gpg }}
    - unless: command -v gpg

salt_repository_key:
  signing_key.present:
    - name: {{ key }}
    - source: {{ repository.key_url | json }}
    - fingerprint: {{ repository.fingerprints | json }}
    - require:
      - pkg: salt_repository_gpg

salt_repository:
  file.managed:
    - name: {{ file }}
    - source: salt://salt/files/{{ template }}.jinja
    - template: jinja
    - context: {repository: {{ repository | json }}, key: {{ key }}}
    - user: root
    - group: root
    - mode: '0644'
    - require:
      - signing_key: salt_repository_key

salt_repository_index:
  module.run:
    - pkg.refresh_db: []
    - onchanges:
      - signing_key: salt_repository_key
      - file: salt_repository

{% if family == 'Debian' %}

salt_repository_pin:
  file.managed:
    - name: /etc/apt/preferences.d/salt-pin-1001
    - source: salt://salt/files/salt_pin.jinja
    - template: jinja
    - context: {repository: {{ repository | json }}}
    - user: root
    - group: root
    - mode: '0644'
    - require_in:
      - file: salt_repository

# apt stops altogether when one repository is listed twice with different keys.
salt_repository_older_list:
  file.absent:
    - name: /etc/apt/sources.list.d/salt.list
    - require:
      - file: salt_repository
    - onchanges_in:
      - module: salt_repository_index
{% endif %}
{% endif %}
