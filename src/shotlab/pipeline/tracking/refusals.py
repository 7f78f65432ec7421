"""Messages that say why MLflow took nothing, and what the user can do about it."""

import re
import shlex
import sys
import textwrap

from shotlab.core.layout import shared_root
from shotlab.errors import plain_message

LOG_IN = "set MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD, or MLFLOW_TRACKING_TOKEN"
CHECK_SERVER = "Check the server, the network and MLFLOW_TRACKING_URI."
GOES_ON = "The work goes on, and the stage `report` adds what MLflow lacks from results/."

_warned: set[tuple[object, str]] = set()


def explained(error: Exception, uri: str) -> str:
    """Two lines on the failure of the store at `uri`: the cause, and the way out."""
    uri, words = without_password(uri), quoted(error)
    if message := plain_message(error):
        return f"MLflow cannot write to {uri}. {message}"
    if is_unreachable(error):
        return f"MLflow cannot be reached: {words}\n{CHECK_SERVER}"
    if uri.startswith(("http:", "https:")):  # MLflow drops the status of some proxies' refusals.
        way_out = f"Check MLFLOW_TRACKING_URI. If the server wants a login, {LOG_IN}."
    elif "out-of-date database schema" in str(error):
        way_out = (
            f"Back the database up, and run `mlflow db upgrade {shlex.quote(uri)}`. If a newer "
            "MLflow wrote it, upgrade MLflow instead."
        )
    elif uri.startswith(("sqlite", "postgresql", "mysql", "mssql")):
        way_out = "Check that database. If it is damaged, restore it, or move it away."
    else:
        way_out = "Unset MLFLOW_TRACKING_URI, or give it a server's or a database's address."
    return f"MLflow cannot use {uri}: {words}\n{way_out}"


def is_unreachable(error: Exception) -> bool:
    """Whether the server gave no answer at all, which may have taken a timeout to learn."""
    from requests.exceptions import ConnectionError, RetryError, Timeout

    return isinstance(error.__context__, ConnectionError | RetryError | Timeout)


def warn(message: str) -> None:
    """Print a warning, unless this process has given this lab one with the same last line."""
    if (key := (shared_root(), message.rpartition("\n")[2])) not in _warned:
        _warned.add(key)
        print(message, file=sys.stderr, flush=True)


def quoted(error: Exception) -> str:
    """The error on one short line, although a proxy may answer with a whole web page."""
    return textwrap.shorten(without_password(str(error) or type(error).__name__), 400)


def without_password(text: str) -> str:
    return re.sub(r"(://[^/:@\s]*):[^/\s]*@", r"\1:PASSWORD@", text)
