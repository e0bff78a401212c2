"""Every kind of question, and what answers it."""

from typing import Any

from router.inquiries import Answerer
from tickets.inquiries import Question

ANSWERERS: dict[type[Question[Any]], Answerer] = {}
