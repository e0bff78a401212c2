"""Puts an issue back as it read when someone acted on it. Its author may have rewritten it before the poll."""

from collections.abc import Sequence
from datetime import datetime

from adapters.text import storable
from router.github.api.client import GitHub
from router.github.polling.items import PolledItem
from router.github.polling.lists import Item
from router.github.polling.revisions import histories


async def as_they_read(
    github: GitHub, repo: str, polled_items: Sequence[PolledItem], happenings: Sequence[Item]
) -> list[PolledItem]:
    """`happenings` are oldest first."""
    overtaken = {each.topic.get("node_id") for each in polled_items if _is_overtaken(each)}
    told = await histories(github, repo, sorted(filter(None, overtaken)))
    renames = [each for each in happenings if each["event"] == "renamed" and each.get("issue")]
    restored = []
    for each in polled_items:
        event = each.event
        if event.subject and _is_overtaken(each):
            history = told.get(each.topic.get("node_id", ""))
            bodies = (old.text or "" for old in (history.revisions if history else ()) if old.at <= event.occurred_at)
            titles = (
                rename["rename"]["from"]
                for rename in renames
                if rename["issue"]["number"] == event.subject.number
                and datetime.fromisoformat(rename["created_at"]) > event.occurred_at
            )
            then = {"title": next(titles, event.subject.title), "body": next(bodies, event.subject.body)}
            subject = event.subject.model_copy(update={key: storable(text) for key, text in then.items()})
            event = event.model_copy(update={"subject": subject})
        restored.append(each.read_as(event))
    return restored


def _is_overtaken(polled_item: PolledItem) -> bool:
    is_about_another_text = bool(polled_item.topic) and polled_item.topic is not polled_item.item
    return (
        is_about_another_text
        and datetime.fromisoformat(polled_item.topic["updated_at"]) > polled_item.event.occurred_at
    )
