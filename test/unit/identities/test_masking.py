import json
import urllib.parse

import pytest
from hypothesis import given
from hypothesis import strategies as st

from saltern.identities.job import masking
from saltern.identities.job.masking import MASK, Mask

pytestmark = pytest.mark.one_salt


def mask_of(*secrets):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("logging.root.handlers", [])
        mask = Mask()
        mask.cover(secrets)
    return mask


def test_logins_are_masked_at_any_depth_and_the_rest_is_kept():
    def options(secret):
        profile = {"lab": {"user": "salt", "password": secret, "api_key": secret}}
        engines = [{"identities": {"passwords": [secret], "token": secret}}]
        return {"saltext.vmware": profile, "engines": engines, "mysql.pass": secret, "port": 443}

    assert masking.masked(options("SECRET")) == masking.masked(options(1234)) == options(MASK)
    assert set(masking.secrets_in(options("SECRET"))) == {"SECRET"}


@given(st.text(st.characters(codec="utf-8")).map(lambda text: f"0123{text}456789"))
def test_a_secret_is_masked_however_it_is_quoted(secret):
    quoted = [secret, repr(secret), json.dumps(secret), urllib.parse.quote(secret, safe="")]
    assert "456789" not in str(mask_of(secret)({secret: (quoted, secret.encode())}))


def test_a_short_secret_spoils_neither_words_nor_keys():
    assert mask_of("name", "")({"name": "hostname, name"}) == {"name": f"hostname, {MASK}"}
