"""The errors that a user can cause. Each message is one sentence naming the cause and the remedy."""


class DdcassiError(Exception):
    """The base of every error that the command line shows without a traceback."""


class InputError(DdcassiError, ValueError):
    """A file, option or array that cannot be used."""


class OutputError(DdcassiError):
    """A result that cannot be written where it was asked for."""


class DeviceError(DdcassiError):
    """A camera or light source that is missing, silent or refuses a setting."""


class CalibrationError(DdcassiError):
    """Frames that give no trustworthy calibration, or that do not belong to the one given."""
