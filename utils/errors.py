"""The errors that a user can put right."""


class InputError(Exception):
    """Bad input. The message is one line that names the file, the place and the cause."""


class DamagedFileError(InputError):
    """A file that is cut short, altered or of another kind. An older copy may serve instead."""


class NotFiniteError(ArithmeticError):
    """A loss, a gradient or a weight is NaN or infinite."""

    def advice(self) -> str:
        """Return the message for the user, with what to do next."""
        return f"{self}; no checkpoint has been harmed. Try a lower learning rate"


def cause_of(error: OSError) -> str:
    return error.strerror.lower() if error.strerror else str(error)


def describe(error: Exception) -> str:
    """Return an error as one line, with the file that an OSError is about."""
    if not isinstance(error, OSError):
        return str(error)
    return f"{error.filename}: {cause_of(error)}" if error.filename else cause_of(error)
