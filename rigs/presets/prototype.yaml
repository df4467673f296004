# The dual-disperser prototype of Choi et al. 2017: a Point Grey Grasshopper3 GS3-U3-91S6M with
# 3.69 µm pixels, a random chrome mask of 7.40 µm pitch, and two N-BK7 prisms.
format_version: 1
optics:
  geometry: dd
  passband_nm: [400, 700]
  dispersion_px: 13
  glass: N-BK7
  feature_px: 2.005
camera:
  driver: genicam
  width: 3376
  height: 2704
  pixel_format: Mono16
  gain_db: 0
source:
  driver: manual
