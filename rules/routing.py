"""The deterministic part of routing: one event in, one verdict out."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from functools import cached_property

from rules.access import Access
from rules.decisions import Decision, Grant, Situation, ThreadTicket, Verdict
from rules.events import Event, Form
from rules.facts import OnDefaultBranch, OwnLogin, OwnWrite, known
from rules.linked_tickets import addressees, repos_meant, request_grant
from rules.matching import could_match, explain_miss, first_match, is_job_for
from rules.policy import Action, Policy, Rule
from rules.read_access import is_barred
from rules.repositories import covers_repo, repos_for_rights
from rules.scope import Scope
from rules.sources import GITHUB, is_chat
from rules.text.commands import Command, Verb, parse_command
from rules.text.edits import is_edited, new_lines, wording_key
from rules.text.long_texts import LONG_TEXT_CHARS
from rules.text.mentions import mentions

MAX_BOT_TURNS = 5
"""Messages: the messages from bots in a thread since a person last wrote. Further ones are dropped."""

_PULL_NEWS = {
    Form.PULL_PUSHED: "the ticket's pull request has a new head",
    Form.PULL_MERGED: "the ticket's pull request was merged",
    Form.PULL_CLOSED: "the ticket's pull request was closed",
}


def decide(event: Event, policy: Policy, situation: Situation) -> Verdict:
    """Raises FactNeeded when the verdict depends on something that `situation.facts` lacks."""
    routing = _Routing(event, policy, situation)
    if event.form is Form.PUSH:
        return _dropped("a push, which no rule acts on")
    if event.form is Form.RENAME:
        return _dropped("a repository's new name, which its tickets follow")
    if event.form in (Form.CHECK, Form.DUE):
        return routing.duplicate() or routing.dated(routing.unprompted())
    if news := routing.pull_news():
        return news
    if unheard := routing.duplicate() or routing.screened():
        return routing.rewording() or unheard
    return routing.checked(routing.verdict())


def trigger_keys(event: Event, name: str) -> tuple[str, ...]:
    """The keys that acting on this event claims; it is a duplicate if the first is taken.

    A mention has a key of its own, so that adding one to a message that was only overheard still counts.
    """
    wording = (wording_key(event),) if is_edited(event) else ()
    if _is_edited_to_stop(event, name):
        return (f"{event.key}@stop", *all_trigger_keys(event), *wording)
    return (*(all_trigger_keys(event) if mentions(event.text, name) else (event.key,)), *wording)


def all_trigger_keys(event: Event) -> tuple[str, ...]:
    """What an event claims once it opens a ticket: no later form of it may open another."""
    return (f"{event.key}@", event.key)


def is_observed(event: Event, rule: str | None, policy: Policy, live_since: Mapping[str, datetime]) -> bool:
    return not policy.is_live(rule) or event.occurred_at < live_since.get(rule or "", event.occurred_at)


def _is_edited_to_stop(event: Event, name: str) -> bool:
    """The one command that counts in an edit, since obeying it is always safe."""

    def is_stop(text: str) -> bool:
        return (command := parse_command(text, name)) is not None and command.verb is Verb.STOP and not command.mistyped

    return is_edited(event) and is_stop(event.text) and not is_stop(event.text_before or "")


def _dropped(reason: str, rule: str | None = None) -> Verdict:
    return Verdict(Decision.DROPPED, reason, rule)


class _Routing:
    def __init__(self, event: Event, policy: Policy, situation: Situation) -> None:
        self.event = event
        self.policy = policy
        self.situation = situation
        self.access = Access(policy, situation.facts, event.repo, event.sender)

    @cached_property
    def mentioned(self) -> bool:
        return mentions(self.event.text, self.policy.name)

    @cached_property
    def command(self) -> Command | None:
        return parse_command(self.event.text, self.policy.name)

    def pull_news(self) -> Verdict | None:
        """What happens to a ticket's own pull request is a fact, whoever caused it."""
        owner = next((ticket for ticket in self.situation.tickets if ticket.owns_pull), None)
        if owner is None or self.event.form not in _PULL_NEWS:
            return None
        return Verdict(
            Decision.FORWARDED, _PULL_NEWS[self.event.form], owner.rule, tickets=(owner.id,), is_pull_news=True
        )

    def unprompted(self) -> Verdict:
        if self.event.form is Form.DUE:
            return on_due(self.event, self.policy)
        return on_check(self.event, self.policy, self.situation)

    def duplicate(self) -> Verdict | None:
        first = self.situation.first_seen_as
        return Verdict(Decision.DUPLICATE, f"the same trigger as {first}") if first else None

    def screened(self) -> Verdict | None:
        event = self.event
        if event.has_our_marker:
            return _dropped("written by Signalbox itself")
        if event.is_echo:
            return _dropped("the echo of Signalbox's own label or assignment")
        if event.sender.is_bot and not any(self.access.may_ask(rule) for rule in self.policy.rules):
            return _dropped(f"{event.sender.login} is a bot that no rule names")
        if event.sender.is_bot and self.situation.bot_turns >= MAX_BOT_TURNS:
            return _dropped(f"bots have had {MAX_BOT_TURNS} turns in this thread since a person last did")
        if self._is_not_worth_parsing():
            return _dropped(explain_miss(event, self.policy.rules, self.policy.name, unread=True))
        if _is_edited_to_stop(event, self.policy.name):
            return None
        if event.form is Form.EDIT and (not self.mentioned or mentions(event.text_before or "", self.policy.name)):
            return _dropped("an edit that does not add the mention")
        if self.command and is_edited(event):
            return _dropped("a command counts only in a new message, not in an edit")
        return None

    def rewording(self) -> Verdict | None:
        """An edit that asks for nothing still has to be seen by whoever approves."""
        event = self.event
        is_news = event.form is Form.EDIT or (event.edited_at and not self.situation.first_seen_as)
        if not is_news or event.sender.is_bot or event.has_our_marker:
            return None
        at_work = [ticket for ticket in self.situation.tickets if ticket.follows and not ticket.is_done]
        if not (at_work and new_lines(event)):
            return None
        if not (tickets := [ticket for ticket in at_work if self._may_steer(ticket)]):
            return None
        if (command := self.command) and command.verb is not Verb.REJECT and not command.remark:
            return None
        reason, ids = "an edit, which is only shown with an open request", tuple(ticket.id for ticket in tickets)
        return self.checked(Verdict(Decision.FORWARDED, reason, tickets[0].rule, tickets=ids, is_rewording=True))

    def _is_not_worth_parsing(self) -> bool:
        """A short text costs less to parse than its sender does to look up."""
        event = self.event
        is_long = max(len(event.text), len(event.text_before or "")) > LONG_TEXT_CHARS
        if not is_long or event.source != GITHUB or self.situation.tickets:
            return False
        return not could_match(event, self.policy.rules, self.access)

    def verdict(self) -> Verdict:
        if self.command:
            return self._command(self.command)
        return self._follow_up() or self._by_rules()

    def checked(self, verdict: Verdict) -> Verdict:
        """The last tests, which cost a look-up or need the verdict's rule."""
        if verdict.decision is Decision.DROPPED:
            return verdict
        command = verdict.command
        if command and command.verb is Verb.STOP and not command.mistyped and verdict.tickets:
            return verdict  # stopping is safe in any mode, and must not wait for a look-up
        return self._own_doing() or self.dated(verdict)

    def _own_doing(self) -> Verdict | None:
        """A personal token's account is also its owner's, so there only the outbox can tell."""
        event, facts = self.event, self.situation.facts
        own_login = known(facts, OwnLogin(event.source))
        is_own_account = own_login.lower() == event.sender.login.lower()
        if is_own_account and (event.sender.is_bot or event.source != GITHUB):
            return _dropped(f"{event.sender.login} is the account that Signalbox itself posts as")
        # Polling cannot tell who pushed, and names the pull request's author.
        may_be_ours = is_own_account or (bool(own_login) and event.form is Form.PULL_PUSHED)
        if may_be_ours and (kind := known(facts, OwnWrite(event))):
            return _dropped(f"the echo of Signalbox's own {kind.replace('_', ' ')}")
        return None

    def dated(self, verdict: Verdict) -> Verdict:
        if verdict.decision is Decision.DROPPED:
            return verdict
        if not is_observed(self.event, verdict.rule, self.policy, self.situation.live_since):
            return verdict
        late = "; dated before the rule went live" if self.policy.is_live(verdict.rule) else ""
        return replace(verdict, observed=True, reason=verdict.reason + late)

    def _command(self, command: Command) -> Verdict:
        sender = self.event.sender
        if sender.is_bot:
            return _dropped("bots cannot give commands")
        reason = f"a mistyped {command.verb}" if command.mistyped else str(command.verb)
        meant = [ticket for ticket in self.situation.tickets if command.ticket in (None, ticket.id)]
        if not meant:
            match = self._match()
            if match is None or match.as_anyone or match.rule.action is Action.DROP:
                return _dropped(f"{reason}, but this thread has no ticket")
            return Verdict(Decision.COMMAND, reason, match.rule.name, command=command)
        # Requesters need no look-up to stop their own work.
        own = [ticket for ticket in meant if command.verb is Verb.STOP and self._is_requester(ticket)]
        is_enough = self.situation.cannot_look_up and any(ticket.follows and not ticket.is_done for ticket in own)
        tickets = own if is_enough else [ticket for ticket in meant if ticket in own or self._may_steer(ticket)]
        if not tickets:
            return _dropped(f"{reason}, but {sender.login} has no say over this thread's tickets")
        ids = tuple(ticket.id for ticket in tickets)
        return Verdict(Decision.COMMAND, reason, tickets[0].rule, tickets=ids, command=command)

    def _follow_up(self) -> Verdict | None:
        event = self.event
        following = sorted(
            (ticket for ticket in self.situation.tickets if ticket.follows and self._concerns(ticket)),
            key=lambda ticket: (not ticket.owns_pull, ticket.is_done, not self._is_requester(ticket)),
        )
        is_message = event.form in (Form.MESSAGE, Form.EDIT)
        if not is_message:
            if (cause := self._allowing_match(following[0]) if following else None) is None:
                return None
            # A ticket of another rule has neither an automation's prompt nor its writes.
            following = [each for each in following if each.rule == cause.rule.name or not cause.rule.is_automation]
        ticket = next((ticket for ticket in following if self._may_steer(ticket)), None)
        if ticket is None:
            return None
        if ticket.link is None or not is_chat(event.source):
            return self._forwarded(ticket)
        linked = sorted((each for each in following if each.link == ticket.link), key=lambda each: each.id)
        verdicts = [self._forwarded(each) for each in addressees(event.text, linked) if self._may_steer(each)]
        first, *rest = verdicts or [self._forwarded(ticket)]
        return replace(first, also=tuple(each for each in map(self.dated, rest) if not each.observed))

    def _forwarded(self, ticket: ThreadTicket) -> Verdict:
        event = self.event
        is_message = event.form in (Form.MESSAGE, Form.EDIT)
        match = self._allowing_match(ticket) if self.mentioned or not is_message or self._is_job(ticket) else None
        asks = self.mentioned or (match is not None and event.form is Form.LABEL)
        wakes = asks or match is not None or self._is_requester(ticket) or (event.is_review and ticket.owns_pull)
        grant = self._new_mandate(ticket, match if asks else None) if wakes else None
        reason = "a follow-up" if wakes else "talk in the ticket's thread, kept as context"
        if grant:
            reason += " that reopens the ticket" if ticket.is_done else f" that widens the scope to {grant.scope}"
        rule = grant.rule.name if grant else ticket.rule
        return Verdict(Decision.FORWARDED, reason, rule, tickets=(ticket.id,), wakes=wakes, grant=grant)

    def _concerns(self, ticket: ThreadTicket) -> bool:
        """An automation that is done stays out of the talk that follows, until it is mentioned or due again."""
        rule = self.policy.rule(ticket.rule)
        is_resting = ticket.is_done and rule in self.policy.rules and rule is not None and rule.is_automation
        return not is_resting or self.mentioned or self._is_job(ticket)

    def _is_job(self, ticket: ThreadTicket) -> bool:
        return is_job_for(self.event, self.policy.rule(ticket.rule), self.policy.name)

    def _new_mandate(self, ticket: ThreadTicket, asked: Grant | None) -> Grant | None:
        usable = asked and not asked.as_anyone and self.policy.is_live(asked.rule.name)
        if asked and usable and (ticket.is_done or asked.scope.exceeds(ticket.scope)):
            return asked
        rule = self.policy.rule(ticket.rule)
        if rule is None or not ticket.is_done:
            return None
        # Someone who may only approve can get an answer, but cannot order new work.
        may_order = self.access.within(self._repo_of(ticket)).may_ask(rule)
        scope = ticket.scope if ticket.is_scope_chosen and rule.scope.exceeds(ticket.scope) else rule.scope
        return Grant(rule, scope if may_order and self._repo_of(ticket) else Scope.ANSWER)

    def _by_rules(self) -> Verdict:
        match = self._match()
        if match is None:
            return _dropped(explain_miss(self.event, self.policy.rules, self.policy.name))
        rule = match.rule
        if rule.action is Action.DROP:
            return _dropped(f'rule "{rule.name}" drops it', rule.name)
        if match.as_anyone and self.situation.allowed_today.get(rule.name, 0) >= rule.per_sender_per_day:
            limit = f"{rule.per_sender_per_day} requests in 24 hours"
            return _dropped(f"{self.event.sender.login} has reached this rule's limit of {limit}", rule.name)
        if rule.action is Action.TRIAGE and self.event.passed_from is None:
            return Verdict(Decision.TRIAGE, f'rule "{rule.name}" sends it to triage', rule.name, grant=match)
        if repos_meant(self.event, match, self.policy.name) is None:
            reason = "its answer still names no single repository" if self.event.answer else "asked which repository"
            return Verdict(Decision.ANSWERED, reason, rule.name, grant=match)
        return Verdict(Decision.OPENED, f'rule "{rule.name}" opens a ticket', rule.name, grant=match)

    def _match(self) -> Grant | None:
        return request_grant(self.event, self.access)

    def _allowing_match(self, ticket: ThreadTicket) -> Grant | None:
        """What the rules would allow the sender in the ticket's repository, which no mandate can change."""
        repo = self._repo_of(ticket)
        match = first_match(self.event.model_copy(update={"repo": repo}), self.policy.rules, self.access)
        if match is None or match.rule.action is Action.DROP:
            return None
        return match if repo else replace(match, scope=Scope.ANSWER)

    def _repo_of(self, ticket: ThreadTicket) -> str | None:
        return self.event.repo or ticket.repo

    def _is_requester(self, ticket: ThreadTicket) -> bool:
        return bool(self.access.identities & ticket.requesters)

    def _may_steer(self, ticket: ThreadTicket) -> bool:
        return may_steer(self.event, self.policy.rule(ticket.rule), self.access.within(self._repo_of(ticket)))


def may_steer(event: Event, rule: Rule | None, access: Access) -> bool:
    """Whether the sender has a say over a ticket of `rule` in `access.repo`. A drop rule above it still bars them."""
    if rule is None or rule.action is Action.DROP or (access.repo and not covers_repo(rule, access.repo)):
        return False
    places = (access.within(repo) for repo in repos_for_rights(access.repo, rule, access.policy))
    return any(there.may_steer(rule) and not is_barred(event, rule, there) for there in places)


def on_check(event: Event, policy: Policy, situation: Situation) -> Verdict:
    if situation.tickets:
        owner = situation.tickets[0]
        return Verdict(Decision.FORWARDED, "a CI result for the ticket's commit", owner.rule, tickets=(owner.id,))
    if not event.breaks_default_branch:
        return Verdict(Decision.DROPPED, "a CI result for a commit that no ticket owns")
    grant = first_match(event, policy.rules, Access(policy, situation.facts, event.repo, event.sender))
    if grant is None:
        return Verdict(Decision.DROPPED, explain_miss(event, policy.rules, policy.name))
    name = grant.rule.name
    if grant.rule.action is Action.DROP:
        return Verdict(Decision.DROPPED, f'rule "{name}" drops it', name)
    # A check names its branch but not whose branch that is, and most forks have a "main" too.
    if known(situation.facts, OnDefaultBranch(event.repo or "", event.head or "")) != "yes":
        return Verdict(Decision.DROPPED, "a CI result for a commit that is not on the default branch", name)
    if earlier := situation.under_way.get(name):
        return Verdict(Decision.DROPPED, f"the default branch is red, and {earlier} is already on it", name)
    return Verdict(Decision.OPENED, f'the default branch is red, so rule "{name}" opens a ticket', name, grant=grant)


def on_due(event: Event, policy: Policy) -> Verdict:
    schedule = next((each for each in policy.schedules if each.name == event.sender.id), None)
    if schedule is None or schedule.repo != event.repo:
        return Verdict(Decision.DROPPED, "its schedule has since been removed, or moved to another repository")
    grant = Grant(schedule.rule, schedule.scope, repos=(schedule.repo,) if schedule.repo else ())
    return Verdict(Decision.OPENED, f'schedule "{schedule.name}" is due', schedule.name, grant=grant)
