"""Commands that let people into the console."""

import json
import sys
from typing import Annotated

import typer

from signalbox.cli.options import AsJson, ConfigFile, existing_ledger
from signalbox.errors import Problem

app = typer.Typer()
token_app = typer.Typer(help="Create, list and revoke tokens for the console and the API.")
app.add_typer(token_app, name="token")

TokenName = Annotated[str, typer.Argument(metavar="NAME", help="Such as maintainer-laptop.")]


@app.command("sign-in")
def sign_in(config: ConfigFile = None) -> None:
    """Print a link that signs the operator in to the console, once."""
    from tickets.admin import tokens

    if not sys.stdout.isatty():
        raise Problem("a sign-in link is shown only on a terminal; for a script, use `signalbox token create`")
    with existing_ledger(config, to_write=True) as (settings, ledger):
        print(tokens.link_to(settings.console_url, ledger.commit(tokens.create_link)))
    print(f"It works once, within {tokens.LINK_MINUTES} minutes.")


@token_app.command()
def create(
    name: TokenName,
    person: Annotated[str | None, typer.Option(metavar="NAME", help="Whose it is, as under [people].")] = None,
    operator: Annotated[bool, typer.Option("--operator", help="It has all the operator's rights.")] = False,
    read_only: Annotated[bool, typer.Option("--read-only", help="For dashboards and Prometheus.")] = False,
    days: Annotated[int | None, typer.Option(min=1, max=3650, metavar="N", help="Expire after N days.")] = None,
    config: ConfigFile = None,
) -> None:
    """Print a new token. It is stored hashed, and cannot be shown again."""
    from rules.validation import suggestion
    from tickets.admin import tokens
    from tickets.models.records import OPERATOR

    if operator == (person is not None):
        raise Problem("say whose token it is, with either --person NAME or --operator")
    if person == OPERATOR.login:
        raise Problem(f'"{person}" would pass for the operator in the audit trail; rename them under [people]')
    with existing_ledger(config, to_write=True) as (settings, ledger):
        if person is not None and person not in settings.people:
            raise Problem(f'"{person}" is not listed under [people]; {suggestion(person, settings.people)}')
        print(ledger.commit(tokens.create, name, person, is_read_only=read_only, days=days))
    print(f"Shown only now. Paste it at {settings.console_url}/sign-in, or send it as a bearer token.", file=sys.stderr)


@token_app.command("list")
def list_tokens(as_json: AsJson = False, config: ConfigFile = None) -> None:
    """List the valid tokens, and how many browsers each has signed in."""
    from adapters.text import counted, printable
    from tickets.admin import tokens

    with existing_ledger(config) as (_, ledger):
        found = ledger.query(tokens.report)
    if as_json:
        print(json.dumps(found, indent=2))
        return
    for each in found:
        notes = [
            each["person"] or "the operator",
            *(["read-only"] if each["read_only"] else []),
            f"last used {each['used_at'][:10]}" if each["used_at"] else "never used",
            *([f"expires {each['expires_at'][:10]}"] if each["expires_at"] else []),
            *([counted(each["sessions"], "browser")] if each["sessions"] else []),
        ]
        print(printable(f"{each['name']}: {', '.join(notes)}"))
    if not found:
        print("No tokens. `signalbox token create NAME --person PERSON` makes one.")


@token_app.command()
def revoke(name: TokenName, config: ConfigFile = None) -> None:
    """End a token at once, and every session that came from it. "operator" ends those from sign-in links."""
    from tickets.admin import tokens

    with existing_ledger(config, to_write=True) as (_, ledger):
        ledger.commit(tokens.revoke, name)
    print(f"Revoked {name}.")
