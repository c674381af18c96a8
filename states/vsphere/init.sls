# platforms: [linux]
# For the machine that runs the vSphere proxies. vsphere.baseline is for the ESXi hosts.
include:
  - vsphere.proxy
