import pytest

from dialogentail.errors import InputError, located


def test_an_error_is_given_its_place():
    with pytest.raises(InputError) as raised, located("log.csv", 3):
        raise InputError("the row is empty", remedy="Remove it")
    assert str(raised.value) == "log.csv:3: the row is empty. Remove it."


def test_what_an_error_knows_of_its_place_is_kept():
    with pytest.raises(InputError, match=r"^log.csv:7: "), located("log.csv", 3):
        raise InputError("bad", line=7)
    with pytest.raises(InputError, match=r"^other.csv: bad"), located("log.csv", 3):
        raise InputError("bad", path="other.csv")
