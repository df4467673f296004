# Ideal single-disperser coding. The frame is one pixel wider for each band after the first.
preset: dd-cassi
optics:
  geometry: sd
