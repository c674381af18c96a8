import pytest

from saltern.errors import SalternError
from saltern.providers.databases import SERVER_SETTINGS, DatabaseServers
from saltern.providers.devices import Devices

pytestmark = pytest.mark.one_salt

LOGIN = {"host": "a", "user": "salt"}


class Listed(DatabaseServers):
    PLATFORM, VERSION, DATABASES = "postgres", "version", "databases"
    SETTINGS = SERVER_SETTINGS | {"port": 1}

    def column(self, server, database, query):
        return {"version": [15], "databases": ["shop", "tmp1"]}[query]


@pytest.mark.parametrize(
    ("server", "expected"),
    [
        ({"user": "salt"}, "servers:bad needs host, which must be text"),
        (LOGIN | {"password": 123456}, "needs password, which must be text, in quotes"),
        (LOGIN | {"port": "1"}, "needs port, which must be a number"),
        (LOGIN | {"verify_ssl": "no"}, "must be true or false"),
        (LOGIN | {"databases": "shop"}, "must be a list"),
        (LOGIN | {"pasword": "123456"}, "Did you mean 'password'?"),
        (["a"], "must be a mapping of settings"),
    ],
)
def test_a_slip_in_one_server_is_named_and_the_others_are_listed(server, expected):
    found = Listed({"servers": {"bad": server, "good": LOGIN}}, {}).discover()
    assert expected in found.failed["bad"] and "123456" not in found.failed["bad"]
    assert [one.handle for one in found.members] == ["good", "good/shop", "good/tmp1"]


@pytest.mark.parametrize(
    ("block", "expected"),
    [
        ({"server": {}}, "Did you mean 'servers'"),
        ({}, "servers must map names"),
        ({"servers": ["db1"]}, "servers must map names"),
    ],
)
def test_a_slip_in_the_whole_is_an_error(block, expected):
    with pytest.raises(SalternError, match=expected):
        Listed(block, {})


@pytest.mark.parametrize(("patterns", "ids"), [([], []), (["s*"], ["postgres_database.7.shop"])])
def test_databases_are_chosen_by_name(patterns, ids):
    found = Listed({"defaults": LOGIN, "servers": {7: {"databases": patterns}}}, {}).discover()
    assert [one.id for one in found.members] == ["postgres.7", *ids]


def test_defaults_merge_deeply_and_no_device_changes_anothers():
    defaults = {"proxytype": "napalm", "optional_args": {"port": 22, "secret": "a"}}
    listed = {"a": {"optional_args": {"port": 830}, "grains": {"platform": "linux"}}, "b": None}
    devices = Devices({"defaults": defaults, "devices": listed}, {})
    assert [devices.login(name).options["proxy"]["optional_args"] for name in "ab"] == [
        {"port": 830, "secret": "a"},
        {"port": 22, "secret": "a"},
    ]
    assert [one.grains["platform"] for one in devices.discover().members] == ["napalm"] * 2
