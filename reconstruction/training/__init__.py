"""Training `unrolled` on a folder of cubes."""
