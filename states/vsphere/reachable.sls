# platforms: [vsphere]
# Salt fails a highstate that assigns nothing, and syncs no modules for it. So all of a proxy's
# minions that have no other state get this one.
vsphere_reachable:
  test.configurable_test_state:
    - changes: false
    - result: {{ salt['test.ping']() | json }}
    - comment: Whether the proxy reaches its vCenter. If not, its identities.status says why.
