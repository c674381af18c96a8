# platforms: [any]
# Keep the first line: it lets every branch serve this file as its own environment.
{{ saltenv | json }}:
  # By kernel, since a new minion has no `platform` grain before its first sync.
  'G@kernel:Linux':
    - salt.minion
  'G@kernel:Linux and G@salt_master:True':
    - salt.master
  'G@platform:esxi':
    - vsphere.baseline
  'G@identity_parent:* and P@platform:(vcenter|datacenter|cluster|vm)$':
    - vsphere.reachable
