# platforms: [any]
# Keep the first line: it lets every branch serve this file as its own environment.
{{ saltenv | json }}:
  # Proxies and their identities have no kernel of their own, so they match neither.
  'G@kernel:Linux':
    - salt.minion
  'G@kernel:Linux and G@salt_master:True':
    - salt.master
