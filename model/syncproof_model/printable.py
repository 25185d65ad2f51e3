"""Users' text, made safe to show."""


def printable(text: str) -> str:
    """With line breaks, other control characters and bidirectional overrides spelt out."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)


def printable_lines(text: str) -> str:
    """The same, with its line breaks kept. Only for text whose line breaks are all our own."""
    return "\n".join(map(printable, text.split("\n")))


def quoted_lines(text: str) -> list[str]:
    """Text that may have lines of anyone's, such as a traceback. None after the first can pass for one of ours."""
    first, *rest = map(printable, text.rstrip("\n").split("\n"))
    return [first, *(f"  | {line}" for line in rest)]
