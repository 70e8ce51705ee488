"""The errors and warnings that a user can act on."""


class InputError(ValueError):
    """A file, option or text is wrong. The message names the cause and is fit to show as it is."""


class InputWarning(UserWarning):
    """The work goes on, but without something that the user expects. The command shows these."""
