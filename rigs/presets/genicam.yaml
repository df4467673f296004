# The first GenICam camera found, at its own size, in a mono format.
format_version: 1
camera:
  driver: genicam
