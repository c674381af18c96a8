import pytest
import yaml

from saltern.platforms import DeclarationError, Minion
from saltern.platforms.detection import detect
from support.manual import examples
from support.platforms import DEBIAN


@pytest.mark.parametrize(
    ("kernel", "proxy_type", "platform"),
    [
        ("Linux", None, "linux"),
        ("Linux", "napalm", "linux"),
        ("Windows", None, "windows"),
        ("Darwin", None, "macos"),
        ("FreeBSD", None, "freebsd"),
        ("SunOS", None, "solaris"),
        ("proxy", "napalm", "napalm"),
        ("proxy", "esxi", "esxi"),
        ("proxy", "esxcluster", "cluster"),
        ("proxy", "vsphere", "vcenter"),
        ("proxy", "Toaster", "toaster"),
        ("proxy", None, "unknown"),
    ],
)
def test_the_platform_is_the_kernel_or_what_a_proxy_stands_for(kernel, proxy_type, platform):
    config = {"proxy": {"proxytype": proxy_type}}
    assert detect({"kernel": kernel}, config) == platform
    assert detect({"kernel": kernel}, {"pillar": config}) == platform


@pytest.mark.parametrize(
    ("grains", "names"),
    [
        (DEBIAN, "any debian linux unix"),
        ({"platform": "Linux", "os_family": "RedHat"}, "any linux redhat unix"),
        ({"platform": "macos", "os_family": "MacOS"}, "any macos unix"),
        ({**DEBIAN, "platform": "windows"}, "any windows"),
        ({**DEBIAN, "platform": "esxi"}, "any esxi vsphere"),
        ({"platform": "toaster"}, "any toaster"),
        ({}, "any unknown"),
    ],
)
def test_the_names_that_a_minion_answers_to(grains, names):
    minion = Minion(grains)
    assert minion.names() == names.split()
    assert all(minion.matches(["aix", name.upper()]) for name in names.split())
    assert not minion.matches(["aix", "suse"])


def test_a_refusal_says_when_the_platform_is_not_one_of_ours():
    assert Minion({"kernel": "Haiku"}).refusal("x.y", ["linux"]) == (
        "failure_invalid_platform: x.y is for [linux], "
        "but this minion is haiku (an unknown platform)"
    )


@pytest.mark.parametrize("own", ["rack7", "aws", "Debian", "x86_64", {"tier": 1}, ["a"], 7])
def test_a_sites_own_grain_does_not_hide_what_the_minion_is(own):
    minion = Minion({**DEBIAN, "platform": own})
    assert (minion.platform, minion.matches(["windows"])) == ("linux", False)
    assert all(minion.matches([name]) for name in ("linux", "unix", "debian", str(own)))
    assert "Declarations take this minion for linux" in minion.grain_clash()[0]


def test_a_sites_own_grain_on_a_proxy():
    minion = Minion({"kernel": "proxy", "platform": "ios"}, {"proxy": {"proxytype": "napalm"}})
    assert minion.names() == ["any", "ios", "napalm"]


@pytest.mark.parametrize(
    ("grains", "settings", "is_reported"),
    [
        ({"platform": "vm"}, {}, True),
        ({"platform": "kiosk"}, {"saltern.platforms": {"kiosk": False}}, False),
        ({"platform": "file", "identity_parent": "web1"}, {}, False),
    ],
)
def test_a_grain_that_names_a_platform_decides(grains, settings, is_reported):
    minion = Minion(DEBIAN | grains, settings)
    assert (minion.platform, minion.matches(["linux"])) == (grains["platform"], False)
    assert bool(minion.grain_clash()) is is_reported


def test_a_providers_name_is_known_everywhere_and_a_site_may_define_it():
    assert not Minion(DEBIAN).matches(["postgres"])
    assert Minion(DEBIAN, {"saltern.platforms": {"postgres": "debian"}}).matches(["postgres"])
    server = Minion({"kernel": "proxy", "platform": "postgres"})
    assert server.refusal("x.y", ["linux"]).endswith("this minion is postgres")


@pytest.mark.parametrize(
    ("name", "meant"),
    [("linx", "linux"), ("ubuntu", "debian"), ("darwin", "macos"), ("orcale", "oracle")],
)
def test_an_unknown_name_is_an_error_even_beside_one_that_matches(name, meant):
    minion = Minion(DEBIAN, {"saltern.platforms": {"oracle": False}})
    with pytest.raises(DeclarationError, match=f"'{name}'. Did you mean '{meant}'"):
        minion.matches(["linux", name])


def test_the_manuals_site_platforms():
    pillar = yaml.safe_load(examples("docs/platforms.md", "Define your own platforms")[0])
    assert Minion({**DEBIAN, "roles": ["web", "oracle"]}, {}, pillar).names() == [
        *("any", "database", "debian", "linux", "oracle", "unix")
    ]
    assert not Minion(DEBIAN, {}, pillar).matches(["oracle", "mssql", "database", "aws"])
    assert Minion(DEBIAN, {"saltern": {"platforms": {"aws": True}}}, pillar).matches(["aws"])


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        (["a"], "must be a mapping"),
        ({"a": "b", "b": "a"}, "defines 'a' by itself"),
        ({"a": "linx"}, "Did you mean 'linux'"),
        ({"a": {"roles": "db"}}, "'grain:pattern'"),
        ({"a": True, "Linux": True}, "cannot define 'linux'"),
    ],
)
def test_a_bad_site_platform_is_an_error_only_where_it_is_used(setting, cause):
    minion = Minion(DEBIAN, {}, {"saltern": {"platforms": setting}})
    assert minion.matches(["linux"])
    with pytest.raises(DeclarationError, match=cause):
        minion.matches(["a"])


def test_the_most_exact_assignment_wins_and_none_locks_the_administrator_out():
    table = {"*": "aix", "cmd": ["linux"], "cmd.power*": "Windows", "cmd.run": "any"}
    minion = Minion(DEBIAN, {"saltern.module_platforms": table})
    functions = ["pkg.install", "cmd.script", "cmd.powershell", "cmd.run", "saltutil.sync_all"]
    assert [minion.assigned("module", name) for name in functions] == [
        *(("aix",), ("linux",), ("windows",), ("any",), None)
    ]
