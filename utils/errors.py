"""The errors that a user can put right."""


class InputError(Exception):
    """Bad input. The message is one line that names the file, the place and the cause."""


class DamagedFileError(InputError):
    """A file that is cut short, altered or of another kind. An older copy may serve instead."""


def describe(error: OSError) -> str:
    cause = (error.strerror or str(error)).lower()
    return f"{error.filename}: {cause}" if error.filename else cause
