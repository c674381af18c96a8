# What every machine gets. A reference is resolved last, so it sees the node's own site:name.
parameters:
  site:
    name: an unknown site
    time_servers:
      - 0.pool.ntp.org
  motd: This is ${_reclass_:name:short} in ${site:name}.
