"""What people did in a repository, from the items of its lists."""

from collections.abc import Mapping
from datetime import datetime

from router.failures import Refused
from router.github.api.client import GitHub
from router.github.marker import key_of, key_posted_with
from router.github.polling.items import PolledItem, visibility
from router.github.polling.lists import Item
from rules.events import GITHUB_KINDS

_ACTIONS = {kind.partition(".")[2] for kind in GITHUB_KINDS} - {"opened", "edited", "created", "submitted"}
# Stands for whoever pushed to a pull request of ours. As a bot's, the name has no rights.
_SOMEONE = {"id": 0, "login": "someone", "type": "Bot"}


class Activity:
    def __init__(self, github: GitHub, repo: str, repository: Item, items: Mapping[str, list[Item]]) -> None:
        self._github = github
        self._repo = repo
        self._repository = repository
        self._items = items
        self._topics: dict[tuple[str, int], Item | None] = {
            (kind, topic["number"]): topic for kind in ("issues", "pulls") for topic in items[kind]
        }

    async def texts(self, floor: datetime) -> list[PolledItem]:
        """Whatever may have been written or edited, each as if it were new."""
        found = []
        for issue in await self._by_others(self._items["issues"]):
            if "pull_request" not in issue:
                found += self._text("issues", "opened", issue, issue=issue)
        for pull in await self._by_others(self._items["pulls"]):
            found += self._text("pull_request", "opened", pull, pull_request=pull)
        for comment in await self._by_others(self._items["comments"]):
            if topic := await self._topic("issues", _number(comment["issue_url"])):
                found += self._text("issue_comment", "created", comment, issue=topic, comment=comment)
        inline: dict[int, list[Item]] = {pull["number"]: [] for pull in self._items["pulls"]}
        for comment in await self._by_others(self._items["inline"]):
            inline.setdefault(_number(comment["pull_request_url"]), []).append(comment)
        for number, comments in inline.items():
            found += await self._reviews(number, comments, floor)
        return found

    async def happenings(self) -> list[PolledItem]:
        """Labels, assignments, closes and the like. GitHub names each as its webhook's action."""
        found = []
        for happening in self._items["events"]:
            issue, action = happening.get("issue"), happening["event"]
            if issue is None or action not in _ACTIONS:
                continue
            is_pull = "pull_request" in issue
            if topic := await self._topic("pulls", issue["number"]) if is_pull else issue:
                name, part = ("pull_request", "pull_request") if is_pull else ("issues", "issue")
                then = topic | {"updated_at": happening["created_at"], "merged": bool(topic.get("merged_at"))}
                # The actor of an assignment can be the person assigned.
                sender = happening.get("assigner") or happening.get("review_requester") or happening["actor"]
                payload = self._payload(action, sender, label=happening.get("label"), **{part: then})
                found += visibility(name, payload, happening, f"{action}:{happening['id']}", topic)
        return found

    async def pushes(self, heads: Mapping[int, str]) -> list[PolledItem]:
        """`heads` are those last seen. No list says who pushed, so a push counts as the author's."""
        found = []
        for pull in self._items["pulls"]:
            head = pull["head"]["sha"]
            if pull["state"] == "open" and heads.get(pull["number"], head) != head:
                # What a personal token's owner opened by hand is theirs.
                is_ours = await self._github.is_ours(pull) and (pull["user"]["type"] == "Bot" or key_posted_with(pull))
                sender = _SOMEONE if is_ours else pull["user"]
                payload = self._payload("synchronize", sender, pull_request=pull)
                found += visibility("pull_request", payload, pull, f"synchronize:{pull['id']}:{head}")
        return found

    def closing(self, pull: Item, by: Item | None) -> list[PolledItem]:
        payload = self._payload("closed", by or _SOMEONE, pull_request=pull)
        return visibility("pull_request", payload, pull, f"closed:{pull['id']}")

    async def _reviews(self, number: int, comments: list[Item], floor: datetime) -> list[PolledItem]:
        if (pull := await self._topic("pulls", number)) is None:
            return []
        reviews = await self._by_others(await self._github.list(self._repo, f"/pulls/{number}/reviews"))
        if any(datetime.fromisoformat(date) >= floor for review in reviews if (date := review.get("submitted_at"))):
            # A review's comments are dated when they were drafted, which can be far back in the repository's list.
            comments = await self._github.list(self._repo, f"/pulls/{number}/comments")
        return await self.of_reviews(pull, reviews, comments)

    async def of_reviews(self, pull: Item, reviews: list[Item], comments: list[Item]) -> list[PolledItem]:
        reviews = await self._by_others(reviews)
        submitted = {review["id"]: review["submitted_at"] for review in reviews if review.get("submitted_at")}
        found = []
        for draft in await self._by_others(comments):
            published = max(draft["created_at"], submitted.get(draft.get("pull_request_review_id"), ""))
            comment = draft | {"created_at": published}
            found += self._text("pull_request_review_comment", "created", comment, pull_request=pull, comment=comment)
        for review in reviews:
            if review["id"] in submitted:
                found += self._text("pull_request_review", "submitted", review, pull_request=pull, review=review)
        return found

    async def _topic(self, kind: str, number: int) -> Item | None:
        """None if it was deleted meanwhile."""
        if (kind, number) not in self._topics:
            try:
                self._topics[kind, number] = await self._github.get(self._repo, f"/{kind}/{number}")
            except Refused as error:
                if error.status not in (404, 410):
                    raise
                self._topics[kind, number] = None
        return self._topics[kind, number]

    async def _by_others(self, items: list[Item]) -> list[Item]:
        """Without our own posts, whose every edit would be stored only to be dropped."""
        return [item for item in items if not (key_of(item.get("body")) and await self._github.is_ours(item))]

    def _text(self, name: str, action: str, item: Item, **parts: Item) -> list[PolledItem]:
        return visibility(name, self._payload(action, item.get("user"), **parts), item, item["id"])

    def _payload(self, action: str, sender: Item | None, **parts: Item | None) -> Item:
        return {"action": action, "repository": self._repository, "sender": sender, **parts}


def _number(url: str) -> int:
    return int(url.rpartition("/")[2])
