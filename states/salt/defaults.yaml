# Pillar `salt` has the same shape and wins. docs/settings.md explains each key.
default:
  version: '3008'
  packages: true
  repository:
    enabled: true
    url: null
    key_url: https://packages.broadcom.com/artifactory/api/security/keypair/SaltProjectKey/public
    fingerprint: 10857FFDD3F91EAE577A21D664CBBC8173D76B3F
  common_package: salt-common
  ssh_package: openssh-client
  gpg_packages: [gpg, gpg-agent]
  config_dir: null
  user: root
  service_control: systemctl

  master:
    service: {name: salt-master, enabled: true}
    envs: /srv/salt/envs
    clone: null
    repo:
      url: null
      base_branch: null
      branches: ['*']
      tags: null
      ssh_key: null
      known_hosts: null
      user: null
      token: null
      ca_file: null
    webhook: {port: null, interface: 127.0.0.1, secret: null, ssl_cert: null, ssl_key: null}
    gpg_key: null
    firewalld_zone: null
    identity_parents: null
    config:
      ext_pillar:
        - tower: /srv/salt/envs/__env__/pillar/tower.sls
      pillarenv_from_saltenv: true
      saltern.references: true
      schedule:
        saltern_refresh: {function: saltern.refresh, seconds: 60}

  minion:
    service: {name: salt-minion, enabled: true}
    masterless: false
    config:
      pillarenv_from_saltenv: true

  api:
    service: {name: salt-api, enabled: true}
  syndic:
    service: {name: salt-syndic, enabled: true}
  ssh:
    roster: {}

os_family:Debian:
  repository:
    url: https://packages.broadcom.com/artifactory/saltproject-deb

os_family:RedHat:
  common_package: salt
  ssh_package: openssh-clients
  gpg_packages: [gnupg2]
  repository:
    url: https://packages.broadcom.com/artifactory/saltproject-rpm/

os_family:MacOS:
  service_control: launchctl
  minion:
    service: {name: com.saltstack.salt.minion}

os_family:Windows:
  user: null
  service_control: windows
