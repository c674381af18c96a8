"""Salt's own `state` functions for salt-ssh, in which `saltenv` selects the pillar too."""

from saltern.compat.master import ssh_state as _ssh_state

_ssh_state.install(globals())
