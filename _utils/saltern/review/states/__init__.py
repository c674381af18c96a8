"""A minion's states and managed files, rendered on the master from its grains and its pillar.

`highstate.Renderer` is the way in.
"""
