# Ideal dual-disperser coding: one pixel a band, a binary mask, no noise, float frames.
format_version: 1
optics:
  geometry: dd
  dispersion_px: 30
  glass: linear
  feature_px: 1
camera:
  driver: simulated
source:
  driver: simulated
  frames: 1
bench:
  ideal: true
