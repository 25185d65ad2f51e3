"""Users' text, made safe to show."""


def printable(text: str) -> str:
    """With control characters and bidirectional overrides spelt out."""
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)


def printable_lines(text: str) -> str:
    """The same, with its line breaks kept."""
    return "\n".join(line if line.isprintable() else printable(line) for line in text.split("\n"))
