import pytest

from support.signing import Keyring


@pytest.fixture(scope="package")
def old():
    with Keyring() as keyring:
        yield keyring


@pytest.fixture(scope="package")
def new():
    # Its packets are long enough for the other ways to write a length.
    with Keyring("default") as keyring:
        yield keyring
