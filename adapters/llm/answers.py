"""Reading an answer that a model was asked to give as JSON."""

import json
from typing import TypeVar

from pydantic import BaseModel

Shape = TypeVar("Shape", bound=BaseModel)


def read_json(text: str, shape: type[Shape]) -> Shape | None:
    """Models wrap their JSON in prose and fences, so this takes the first object."""
    try:
        return shape.model_validate(json.JSONDecoder().raw_decode(text, max(text.find("{"), 0))[0])
    except (ValueError, RecursionError):
        return None
