# Ideal spatial-spectral coding: band k at column x sees mask column round(0.9 x + 0.1 k).
preset: dd-cassi
optics:
  geometry: ss
