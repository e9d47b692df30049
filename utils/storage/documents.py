"""Stored JSON that a pydantic model describes, with a `version` among its fields."""

from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from utils.errors import DamagedFileError
from utils.storage.envelope import refuse_newer

Document = TypeVar("Document", bound=BaseModel)


def document_of(
    model: type[Document], content: dict[str, Any], path: Path, name: str, readable: int
) -> Document:
    """Validate the JSON of the file `path`, in the format `name` up to the version `readable`."""
    if isinstance(version := content.get("version"), int):
        refuse_newer(path, name, version, readable)
    try:
        return model.model_validate(content)
    except ValidationError as error:
        first = error.errors()[0]
        cause = f"{'.'.join(map(str, first['loc']))}: {first['msg'].lower()}"
        raise DamagedFileError(f"{path}: not a readable {name}: {cause}") from None
