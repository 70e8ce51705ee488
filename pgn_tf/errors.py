"""The errors that a user can put right."""


class InputError(ValueError):
    """A file, option or text is wrong. The message names the cause and is fit to show as it is."""


def check_format_version(what: str, found: int, known: int) -> None:
    if found > known:
        raise InputError(f"{what} has format version {found}, and this pgn_tf reads up to {known}. Upgrade pgn_tf.")
