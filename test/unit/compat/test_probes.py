from saltern.compat import probes


def test_every_probe_holds_on_this_salt():
    assert probes.failures() == []
