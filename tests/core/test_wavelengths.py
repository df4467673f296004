import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ddcassi.core import InputError, parse_wavelengths
from ddcassi.core.wavelengths import label, wavelength_in


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("400:700:100", [400, 500, 600, 700]),
        ("400:400.3:0.1", [400, 400.1, 400.2, 400.3]),
        (" 400 : 420 : 10 nm", [400, 410, 420]),
        ("453.5,457.5, 462,", [453.5, 457.5, 462]),
        ("[450 500]", [450, 500]),
        ("550", [550]),
    ],
)
def test_specs(spec, expected):
    assert parse_wavelengths(spec).tolist() == expected


def test_a_list_longer_than_any_file_name():
    assert len(parse_wavelengths(",".join(map(str, range(400, 2000))))) == 1600


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("400:10:700", "first:last:step"),
        ("400:700:0", "first:last:step"),
        ("400:700:7", "do not land on 700"),
        ("400:700:1e-9", "limit"),
        ("400:700", "not a range"),
        ("missing.txt", "not a range"),
        ("500,450", "ascend"),
        ("0.45,0.5", "in nm"),
        ("453,5;457,5", "decimal points"),
        ("450,nan", "in nm"),
    ],
)
def test_bad_specs(spec, message):
    with pytest.raises(InputError, match=message):
        parse_wavelengths(spec)


@given(st.text("0123456789:,.; -einf", max_size=14))
def test_any_text_gives_ascending_bands_or_a_message(spec):
    try:
        wavelengths = parse_wavelengths(spec)
    except InputError:
        return
    assert np.all(np.diff(wavelengths, prepend=0) > 0)


@pytest.mark.parametrize(
    "text",
    [
        "453.5\n457.5\n462\n",
        "\ufeffBench 2\r\nwavelength (nm)\r\n453.5\r\n\r\n457.5\r\n462",
        "453.5, 457.5,\n462",
        "# bands\n453,5;457,5;462\n",
        "4.535e+02 4.575e+02 4.62e+02\n",
        "nm,note\n453.5,blue\n457.5,\n462,checked\n",
    ],
)
def test_files_of_numbers(tmp_path, text):
    (tmp_path / "bands.txt").write_bytes(text.encode())
    assert parse_wavelengths(str(tmp_path / "bands.txt")).tolist() == [453.5, 457.5, 462]


@pytest.mark.parametrize(
    ("text", "message"),
    [("453,5\n457,5\n", "decimal commas"), ("nm\nNaN\n450\n460\n", "line 2"), ("450\n46O\n470\n", "line 2")],
)
def test_unclear_files_are_refused(tmp_path, text, message):
    (tmp_path / "bands.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        parse_wavelengths(str(tmp_path / "bands.txt"))


@given(st.floats(100, 20_000))
def test_a_label_reads_back_exactly(wavelength):
    assert wavelength_in(f"{label(wavelength)} nm") == wavelength
