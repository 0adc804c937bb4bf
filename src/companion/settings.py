"""The base of every specification: immutable, checked, and named by a hash of its content."""

import json
from collections.abc import Mapping
from hashlib import sha256
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from companion.errors import UserError, unknown


def digest(content: Any) -> str:
    """A short name for anything that JSON can hold."""
    return sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:20]


class Settings(BaseModel):
    """Fields left at their defaults stay out of stored keys, so a new field orphans no stored run.

    For that reason a default here is neutral and never changes. Choices belong in presets.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def __init__(self, /, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as invalid:
            first = invalid.errors()[0]
            if isinstance(cause := first.get("ctx", {}).get("error"), UserError):
                raise cause from None
            name = str(first["loc"][0])
            if first["type"] == "extra_forbidden":
                raise unknown("setting", name, type(self).model_fields) from None
            raise UserError(f"{name} cannot be {first['input']!r}: {first['msg'].lower()}.") from None

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """A checked copy. Pydantic's own would carry over a key cached before the change."""
        fields = {name: getattr(self, name) for name in type(self).model_fields}
        return type(self)(**fields | dict(update or {}))

    def described(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True)
