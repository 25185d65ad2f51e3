"""`syncproof schema`."""

from enum import StrEnum
from typing import Annotated

import typer

from syncproof_model.documents.schemas import DOCUMENTS, schema_of

from .output import print_json

Name = StrEnum("Name", list(DOCUMENTS))  # type: ignore[misc]


def command(document: Annotated[Name, typer.Argument()]) -> None:
    """Print the JSON Schema of a document."""
    print_json(schema_of(DOCUMENTS[document]))
