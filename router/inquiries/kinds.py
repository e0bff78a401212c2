"""Every kind of question, and what answers it."""

from typing import Any

from router.inquiries import Answerer
from router.inquiries.linked import open_linked
from router.inquiries.other_repos import fetch_to_read
from tickets.inquiries import Question
from tickets.links import OpenLinked
from tickets.other_repos import FetchToRead

ANSWERERS: dict[type[Question[Any]], Answerer] = {
    FetchToRead: fetch_to_read,
    OpenLinked: open_linked,
}
