# platforms: [linux]
# On the master's own minion: the same as `salt-run saltern.refresh`.
{% from 'salt/files/settings.jinja' import settings with context %}

salt_refresh_repo:
  saltern.refreshed:
    - name: {{ (settings.config_dir ~ '/master') | json }}
