"""GenICam's mono pixel formats, and how to get raw counts out of them."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core import DeviceError

_BLOCK = 2**16  # groups of packed bytes unpacked at a time, to stay in the cache


class PixelFormat(NamedTuple):
    code: int  # from the Pixel Format Naming Convention; its third byte is the bits a pixel occupies
    bit_depth: int

    @property
    def stored_bits(self) -> int:
        return self.code >> 16 & 0xFF

    @property
    def saturation(self) -> int:
        """Mono16 is usually a shallower converter's code, left-aligned: 65532 at most from 14 bits."""
        return 0xFFC0 if self.bit_depth == 16 else 2**self.bit_depth - 1


# In order of preference: formats whose top code is certain, deepest first.
FORMATS = {
    "Mono14": PixelFormat(0x01100025, 14),
    "Mono14p": PixelFormat(0x010E0104, 14),
    "Mono12": PixelFormat(0x01100005, 12),
    "Mono12p": PixelFormat(0x010C0047, 12),
    "Mono12Packed": PixelFormat(0x010C0006, 12),
    "Mono10": PixelFormat(0x01100003, 10),
    "Mono10p": PixelFormat(0x010A0046, 10),
    "Mono10Packed": PixelFormat(0x010C0004, 10),
    "Mono16": PixelFormat(0x01100007, 16),
    "Mono8": PixelFormat(0x01080001, 8),
}


def unpack(data: NDArray[np.uint8], name: str, width: int, height: int, padding: int = 0) -> NDArray[Any]:
    """A new image (H, W) from a buffer's bytes, each line of which ends with `padding` unused ones."""
    bits = FORMATS[name].stored_bits
    # Without padding, packed lines run into one another, so the image is one long line.
    lines, length = (height, width) if padding else (1, height * width)
    used = -(-length * bits // 8)
    if data.size < lines * (used + padding) - padding:
        raise DeviceError(f"The camera sent {data.size} bytes, too few for {width} × {height} in {name}.")
    rows = np.lib.stride_tricks.as_strided(data, (lines, used), (used + padding, 1))
    if bits in (8, 16):
        return rows.copy().view(f"<u{bits // 8}").reshape(height, width)

    group_bytes, group_pixels = math.lcm(bits, 8) // 8, math.lcm(bits, 8) // bits
    if used % group_bytes:
        rows = np.pad(rows, ((0, 0), (0, -used % group_bytes)))
    groups = rows.reshape(-1, group_bytes)
    out = np.empty((len(groups), group_pixels), np.uint16)
    for start in range(0, len(groups), _BLOCK):
        for index in range(group_pixels):
            out[start : start + _BLOCK, index] = _pixel(groups[start : start + _BLOCK], name, index)
    return np.ascontiguousarray(out.reshape(lines, -1)[:, :length]).reshape(height, width)


def _pixel(groups: NDArray[np.uint8], name: str, index: int) -> NDArray[np.uint16]:
    """The pixel at `index` of each group of bytes."""
    bits = FORMATS[name].bit_depth
    if name.endswith("Packed"):  # GigE Vision: a byte of high bits each, and a shared byte between
        word = groups[:, index : index + 2].view("<u2" if index else ">u2")[:, 0].astype(np.uint16)
        return (word >> 8 << bits - 8) | (word >> 4 * index & 2 ** (bits - 8) - 1)
    byte, skip = divmod(index * bits, 8)  # one stream of bits, least significant first
    pixel = groups[:, byte : byte + 2].view("<u2")[:, 0].copy() >> skip
    if skip + bits > 16:
        pixel |= groups[:, byte + 2].astype(np.uint16) << 16 - skip
    return pixel & 2**bits - 1
