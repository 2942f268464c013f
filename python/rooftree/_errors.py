class Error(Exception):
    """Bad input, or work that could not be done. The message names the file, field and value."""

    __module__ = "rooftree"


class UnavailableError(Error):
    """The device, program or instruction set that was asked for is not on this machine."""

    __module__ = "rooftree"
