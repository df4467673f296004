import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ddcassi.acquisition.pixels import FORMATS, unpack
from ddcassi.core import DeviceError


def packed(values, name):
    """One line's bytes, straight from the standards' descriptions."""
    depth = FORMATS[name].bit_depth
    if name.endswith("Packed"):
        low = depth - 8
        pairs = zip(values[::2], [*values[1::2], 0], strict=False)
        data = bytes(byte for a, b in pairs for byte in (a >> low, a % 2**low | b % 2**low << 4, b >> low))
        return data[: -(-len(values) * 12 // 8)]
    bits = depth if name.endswith("p") or depth == 8 else 16
    stream = sum(value << bits * index for index, value in enumerate(values))
    return stream.to_bytes(-(-len(values) * bits // 8), "little")


@pytest.mark.parametrize(("name", "pair"), [("Mono12p", [0x321, 0x654]), ("Mono12Packed", [0x213, 0x654])])
def test_known_bytes(name, pair):
    assert unpack(np.array([0x21, 0x43, 0x65], np.uint8), name, 2, 1).tolist() == [pair]


@pytest.mark.parametrize("name", FORMATS)
@given(width=st.integers(1, 13), height=st.integers(1, 4), padding=st.integers(0, 3))
def test_any_size_and_padding(name, width, height, padding):
    image = np.random.default_rng(width).integers(0, 2 ** FORMATS[name].bit_depth, (height, width))
    lines = image.tolist() if padding else [image.ravel().tolist()]
    data = np.frombuffer(b"".join(packed(line, name) + b"\xff" * padding for line in lines) + b"\xff", np.uint8)
    pixels = unpack(data, name, width, height, padding)
    np.testing.assert_array_equal(pixels, image)
    assert not np.shares_memory(pixels, data)


def test_a_frame_of_several_blocks():
    pixels = unpack(np.tile(np.array([0x21, 0x43, 0x65], np.uint8), 400 * 250), "Mono12p", 500, 400)
    np.testing.assert_array_equal(pixels, np.tile([0x321, 0x654], (400, 250)))


def test_a_short_buffer_is_refused():
    with pytest.raises(DeviceError, match="too few"):
        unpack(np.zeros(7, np.uint8), "Mono16", 2, 2)
