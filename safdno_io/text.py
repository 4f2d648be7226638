"""Users' text, kept as text in a terminal, a spreadsheet or LaTeX."""

import re

# Control characters, line breaks, marks that reorder text, and halves of surrogate pairs.
_STEERING = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object) -> str:
    """Spell out control characters, so that a user's text cannot steer the terminal."""
    return _STEERING.sub(lambda match: ascii(match[0])[1:-1], str(text))


def spreadsheet_text(name: str) -> str:
    """Keep a spreadsheet from running a name as a formula."""
    name = printable(name).strip()
    return f"'{name}" if name.startswith(("=", "+", "-", "@")) else name


def latex_text(text: str) -> str:
    """Escape what LaTeX would take for a command, or would set as another sign."""
    escapes = {sign: f"\\{sign}" for sign in "&%$#_{}"} | {sign: f"{{{sign}}}" for sign in "[*"}
    names = {
        "\\": "backslash",
        "~": "asciitilde",
        "^": "asciicircum",
        "<": "less",
        ">": "greater",
        "|": "bar",
    }
    escapes |= {sign: f"\\text{name}{{}}" for sign, name in names.items()} | {"±": r"$\pm$"}
    return printable(text).translate(str.maketrans(escapes))
