import pytest

from pytest_modelcheck.core.secrets import without_passwords


@pytest.mark.parametrize(
    "text",
    [
        "postgres://ann:XYZ XYZ@db/sales",
        "ann:XYZ@tcp(db)/sales",
        "ann/XYZ@db:1521/sales",
        "Uid=ann;Pwd={XYZ;XYZ}",
        '{"password": "XYZ"}',
    ],
)
def test_each_drivers_form_of_a_password(text):
    assert "XYZ" not in without_passwords(text)
    assert without_passwords(without_passwords(text)) == without_passwords(text)


@pytest.mark.parametrize("text", ["tests/test_a.py::test_b@group", "see http://db:80 or ann@db"])
def test_other_text_stays(text):
    assert without_passwords(text) == text
