"""Time writing, reading and opening a full-sensor cube in each format: `python benchmarks/formats.py DIR`."""

import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np

from ddcassi.core import Cube
from ddcassi.core.formats import read_cube, write_cube

NAMES = [(f"a{suffix}", None) for suffix in (".tif", ".npy", ".hdr", ".h5", ".mat", ".bil", ".bip", ".exr", "")]
NAMES.append(("a.mat", "matlab-7.3"))


def seconds(work, *arguments, **options):
    start = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - start


cube = Cube(np.random.default_rng(0).random((31, 2704, 3376), np.float32), np.arange(400.0, 701, 10))
print(f"{cube.data.nbytes / 1e9:.2f} GB: seconds to write, MB allocated meanwhile, seconds to read")
with tempfile.TemporaryDirectory(dir=sys.argv[1]) as folder:
    print(f"{'plain bytes':16}{seconds(Path(folder, 'a').write_bytes, cube.data.data):6.2f}")
for name, format in NAMES:
    with tempfile.TemporaryDirectory(dir=sys.argv[1]) as folder:
        write_cube(Cube(cube.data[:, :8, :8], cube.wavelengths_nm), Path(folder, "warm", name), format=format)
        tracemalloc.start()
        write_s = seconds(write_cube, cube, Path(folder, name), format=format)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        read_s = seconds(read_cube, Path(folder, name))
        print(f"{format or name[1:] or 'folder':16}{write_s:6.2f}{peak / 1e6:6.0f}{read_s:6.2f}")
