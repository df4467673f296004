# The prototype's twin, with each fault in the middle of the range that a real bench might have.
preset: prototype
camera:
  driver: simulated
  width: 512
  height: 512
  pixel_format: Mono12
source:
  driver: simulated
  fwhm_nm: 10
bench:
  mask_rotation_deg: 0.75
  tilt_deg: -0.75
  field_dispersion: 0.02
  blur_px: 0.55
  blur_at_ends_px: 0.2
  leak: 0.02
  vignetting: 0.15
  pixel_gain: 0.01
  tap_imbalance: 0.01
  hot_pixels: 0.0001
  full_well_e: 8000
  read_noise_e: 9
  black_level: 0.02
  source_power_ratio: 3
