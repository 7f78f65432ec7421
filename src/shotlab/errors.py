"""The error that users see without a traceback."""


class ShotlabError(Exception):
    """Something the user can put right. The message names the thing, the cause and the way out."""


class DivergedError(ShotlabError):
    """Training reached a loss or a weight that is not finite."""


def unopenable(error: OSError) -> ShotlabError:
    return ShotlabError(f"{error.filename} cannot be opened: {error.strerror}.")
