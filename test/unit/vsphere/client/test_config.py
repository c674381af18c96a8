import pytest
import yaml

from saltern.errors import SalternError
from saltern.vsphere.client import config
from support.manual import examples

pytestmark = pytest.mark.one_salt

FLAT = {"host": "vc.example.org", "user": "a", "password": "secret-a"}
WEST = {"host": "west.example.org", "user": "w", "password": "secret-w"}
VMC = {"host": "vmc.example.org", "user": "v", "password": "secret-v"}


def profile(block, name=None):
    return config.profile({}, {"saltext.vmware": block}, name)


def brief(login):
    return login.host, login.port, login.user, *login.passwords


@pytest.mark.parametrize(
    ("block", "name"),
    [
        (FLAT, None),
        (FLAT, "default"),
        ({"esxi": FLAT}, None),
        ({"esxi": FLAT, "vmc": VMC, "nsxt": VMC}, None),
        ({**FLAT, "rest_api_host": "x", "west": WEST}, None),
        ({"lab": FLAT}, None),
        ({"lab": FLAT, "vmc": VMC, "cloud": {"host": "x", "api_key": "k"}}, None),
        ({"lab": {"esxi": FLAT, "vmc": VMC}}, None),
        ({"default": FLAT, "west": WEST}, None),
        ({"lab": FLAT, "west": WEST}, "lab"),
        ({"lab": FLAT, "broken": {"host": "x"}}, "lab"),
        ({**WEST, "lab": {"esxi": FLAT}}, "lab"),
        ({2024: FLAT}, "2024"),
        ({"url": "https://vc.example.org/sdk", "username": "a", "passwords": ["secret-a"]}, None),
        ({**FLAT, "password": "secret-a\n"}, None),
    ],
)
def test_shapes(block, name):
    assert brief(profile(block, name).login()) == ("vc.example.org", 443, "a", "secret-a")


@pytest.mark.parametrize(
    ("settings", "address"),
    [
        ({"host": "vc:8443"}, ("vc", 8443)),
        ({"host": "vc", "port": "8443"}, ("vc", 8443)),
        ({"host": "https://VC:8443/"}, ("vc", 8443)),
        ({"host": "2001:db8::1"}, ("2001:db8::1", 443)),
        ({"host": "[2001:db8::1]:8443"}, ("2001:db8::1", 8443)),
    ],
)
def test_addresses(settings, address):
    assert brief(profile(FLAT | settings).login())[:2] == address


@pytest.mark.parametrize(
    ("block", "message"),
    [
        (None, "No vSphere login.*\n.*\n  host: "),
        ("secret-a", "not a mapping.*\n.*\n  host: "),
        ([FLAT], "not a mapping"),
        ({"esxi": ["secret-a"]}, "saltext.vmware:esxi is not a mapping"),
        (
            {"lab": {"host": "h", "user": "a", "pasword": "secret-a"}},
            "lab has no password.*'pasword'",
        ),
        ({"hostname": "h", "user": "a", "password": "secret-a"}, "has no host"),
        ({"east": FLAT, "west": WEST}, "several.*east, west"),
        (FLAT | {"password": 1.10}, "password must be text"),
        (FLAT | {"password": None, "passwords": ["secret-a"] * 5}, "lock an account"),
        (FLAT | {"host": "https://a:secret-a@vc/"}, "write the address as"),
        (FLAT | {"host": "vc/ui"}, "write the address as"),
        (FLAT | {"port": 70000}, "write the address as"),
        (FLAT | {"host": "http://vc"}, "only https"),
        (FLAT | {"verify_ssl": "false"}, "true or false"),
        (FLAT | {"ssl_thumbprint": "AB:CD"}, "fingerprint"),
        (FLAT | {"timeout": 0}, "timeout must be a positive"),
    ],
)
def test_a_wrong_shape_is_explained_without_the_password(block, message):
    with pytest.raises(SalternError, match=message) as caught:
        profile(block).login()
    assert "secret-" not in str(caught.value)


def test_nesting_at_the_dot_is_explained():
    with pytest.raises(SalternError, match="The dot is part of the key"):
        config.profile({}, {"saltext": {"vmware": FLAT}}, None)


def test_an_unknown_profile_lists_the_known():
    with pytest.raises(SalternError, match=r"there are: east, west\. Did you mean 'west'"):
        profile({"east": FLAT, "west": WEST}, "wset")


def test_the_config_wins_whole_and_the_old_key_comes_last():
    def user(opts, pillar):
        return config.profile(opts, pillar, None).login().user

    assert user({"saltext.vmware": FLAT}, {"saltext.vmware": WEST}) == "a"
    assert user({"vmware_config": FLAT}, {"saltext.vmware": WEST}) == "w"
    assert user({"saltext.vmware": {}}, {"vmware_config": FLAT}) == "a"


def test_the_environment_reaches_only_the_default_profile(monkeypatch):
    monkeypatch.setenv("SALTEXT_VMWARE_PASSWORD", "from-env")
    block = {**FLAT, "west": WEST, "esxi_host": {"h1": {"user": "b", "password": "secret-b"}}}
    assert profile(block).login().passwords == ("from-env",)
    assert profile(block, "west").login().passwords == ("secret-w",)
    assert profile({"west": WEST}).login().passwords == ("secret-w",)
    assert profile(block).direct_login("h1").passwords == ("secret-b",)

    monkeypatch.setenv("SALTEXT_VMWARE_HOST", "env.example.org")
    monkeypatch.setenv("SALTEXT_VMWARE_USER", "e")
    for others in (None, {"west": WEST}):
        assert brief(profile(others).login()) == ("env.example.org", 443, "e", "from-env")


def test_a_host_gets_neither_the_vcenters_password_nor_its_pin():
    entries = {"H1": {"user": "b", "password": "secret-b"}, "h2": {"user": "b"}}
    found = profile({**FLAT, "ssl_thumbprint": "ab" * 32, "timeout": 5, "esxi_host": entries})
    login = found.direct_login("h1")
    assert (*brief(login), login.ssl_thumbprint, login.timeout) == (
        "h1",
        443,
        "b",
        "secret-b",
        None,
        5,
    )
    with pytest.raises(SalternError, match="esxi_host:h2 has no password"):
        found.direct_login("h2")


def test_the_proxy_takes_a_login_or_a_profile():
    pillar = {"saltext.vmware": {"east": FLAT, "west": WEST}}
    assert config.of_proxy({"proxytype": "vsphere", **FLAT}, {}, pillar).login().user == "a"
    login = config.of_proxy({"profile": "west", "timeout": 5}, {}, pillar).login()
    assert (login.user, login.timeout) == ("w", 5)
    with pytest.raises(SalternError, match="both a profile and a login"):
        config.of_proxy({"profile": "west", **FLAT}, {}, pillar)


def test_no_repr_shows_a_password():
    assert "secret-a" not in repr([profile(FLAT), profile(FLAT).login()])


def test_the_manuals_examples():
    flat, named = map(yaml.safe_load, examples("docs/vsphere_functions.md", "Configuration"))
    assert config.profile({}, flat, None).login().ca_file == "/etc/ssl/certs/vmca.pem"
    found = config.profiles({}, named)
    assert {name: one.login().port for name, one in found.items()} == {"east": 8443, "west": 443}
    assert found["west"].direct_login("esx1.example.org").user == "root"
