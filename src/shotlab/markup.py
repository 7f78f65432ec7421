"""Users' text inside Markdown."""

import re


def as_text(value: object) -> str:
    """Markdown that shows a user's name as it is, on one line."""
    line = " ".join(str(value).encode(errors="replace").decode().split())
    return re.sub(r"([\\`*_\[\]<>|~$&#!@:])", r"\\\1", line)
