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


def test_a_refusal_says_when_the_grain_is_not_one_of_ours():
    assert Minion({**DEBIAN, "platform": "rack7"}).refusal("x.y", ["linux"]) == (
        "failure_invalid_platform: x.y is for [linux], "
        "but this minion is rack7 (an unknown platform)"
    )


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
