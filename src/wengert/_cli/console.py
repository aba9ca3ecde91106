"""Output that survives a console or a file whose encoding lacks our symbols."""

import codecs
import io
import sys

_IN_ASCII = {
    "∂": "d",
    "·": "*",
    "×": "x",
    "→": ">",
    "←": "<",
    "−": "-",
    "…": "~",
    "─": "-",
    "━": "-",
    "│": "|",
}


def tolerate_narrow_encodings() -> None:
    """Make stdout and stderr spell out what they cannot encode, rather than raise."""
    codecs.register_error("wengert.ascii", _spell_out)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="wengert.ascii")


def _spell_out(error: UnicodeError) -> tuple[str | bytes, int]:
    assert isinstance(error, UnicodeEncodeError)
    character = error.object[error.start]
    escaped = character.encode("ascii", "backslashreplace").decode()
    return _IN_ASCII.get(character, escaped), error.start + 1
