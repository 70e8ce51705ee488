"""The errors that a user can put right."""


class InputError(ValueError):
    """A file, option or text is wrong. The message names the cause and is fit to show as it is."""
