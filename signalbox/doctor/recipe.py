"""`doctor --repo`: a repository's recipe, and what its set-up and checks do. It neither uses nor fills a cache."""

import asyncio
import sys
from collections.abc import Iterator, Sequence
from contextlib import AsyncExitStack
from dataclasses import asdict, replace
from pathlib import Path
from secrets import token_hex
from tempfile import mkdtemp

from adapters.disk import MB
from adapters.git import Git, GitError
from adapters.text import one_line, printable
from router.failures import Failure
from signalbox.checkouts import checkout_of, name_of
from signalbox.config.model import Config
from signalbox.daemon.worker import build_settings
from signalbox.doctor.findings import Finding, Section, Verdict, failed, failed_with, ok, skipped, warning
from signalbox.errors import Problem
from tickets.approval.setups import Network
from tickets.models.records import Checkout, Evidence, EvidenceStatus
from worker.evidence import comparison
from worker.evidence.collector import why_no_checks
from worker.evidence.runs import Check, Run, run_checks
from worker.files import remove_tree
from worker.network.allowlist import Allowlist
from worker.network.egress import Egress
from worker.sandbox.base import Engine, SandboxError
from worker.sandbox.choose import choose_engine
from worker.setup.builder import Builder
from worker.setup.cache import Cache
from worker.setup.recipe import Recipe, Step
from worker.setup.reports import tail
from worker.setup.resolver import CONFIG, REPOSITORY_FILE, RecipeResolver
from worker.setup.sync import Attempt, Setup
from worker.workspace.checkout import MirrorMissing, Workspace

_LOG_CHARS = 4_000
_FIX = f"mend the repository, or give the right commands in its {REPOSITORY_FILE} or in its [repos] table"
_NAME_ONE = f"if there is one, give it as check in {REPOSITORY_FILE} or in its [repos] table"


class _Operator:
    """Speaks on standard error, so that --json stays JSON. A trial run has no ticket to keep a journal for."""

    def show_progress(self, line: str) -> None:
        if sys.stderr.isatty():
            print(printable(one_line(line, 160)), file=sys.stderr)

    async def confirm(self, commands: Sequence[str]) -> bool:
        lines = "".join(f"  {printable(command)}\n" for command in commands)
        print(f"There is no sandbox, so these would run as you:\n{lines}Run them? y or n: ", file=sys.stderr)
        return sys.stdin.isatty() and (await asyncio.to_thread(sys.stdin.readline)).strip().lower() in ("y", "yes")

    async def record(self, attempt: Attempt) -> None:
        """The findings say it."""

    async def network_for(self, key: str) -> Network:
        return Network.OPEN


async def examine_recipe(section: Section, config: Config, repo: str | None) -> list[Finding]:
    if repo is None:
        return []
    verdicts: dict[str, Verdict] = {}
    try:
        async with AsyncExitStack() as exits:
            await _examine(config, repo, verdicts, exits)
    except (Problem, Failure, SandboxError, GitError, MirrorMissing, OSError, ValueError) as error:
        fix = "mend the other checks first" if verdicts else "check that the repository exists, and has a commit"
        verdicts["set-up" if verdicts else "recipe"] = failed_with(error, fix)
    return [section.note(f"{repo} {name}", verdict) for name, verdict in verdicts.items()]


async def _examine(config: Config, repo: str, verdicts: dict[str, Verdict], exits: AsyncExitStack) -> None:
    name = await name_of(repo)
    checkout = await checkout_of(config, name)
    operator, engines = _Operator(), list[Engine]()
    settings = await build_settings(config, name, operator)

    async def engine() -> Engine:
        if not engines:
            engines.append(await choose_engine(config.worker, config.data_dir))
            exits.push_async_callback(engines[0].close)
        return engines[0]

    recipes = RecipeResolver(config.worker, config.data_dir, engine)
    recipe = await recipes.of(Git(Path(checkout.mirror)), checkout.commit, settings, operator)
    verdicts["recipe"] = _judge_recipe(recipe, checkout)
    sandbox = (await engine()).name
    folder, owner = Path(mkdtemp(prefix="sandbox-trial-", dir=config.data_dir)), f"trial-{token_hex(4)}"
    exits.push_async_callback(asyncio.to_thread, remove_tree, folder)
    for registry in settings.registries:
        registry.secrets()  # redacted from now on
    builder, cache = Builder(name, settings, config.worker, engine, operator), Cache(folder, sys.maxsize)
    setup = Setup(builder, recipes, cache, owner, operator)
    setup.recipe = recipe
    egress = Egress(owner, config.web, Allowlist(config.web, settings.egress, settings.registries))
    run, attempt = await run_checks(setup, Workspace(folder / "checks"), checkout, None, egress, lambda _: False)
    verdicts["set-up"] = _judge_setup(config, recipe, attempt, sandbox)
    tree = await Git(Path(checkout.mirror))("rev-parse", f"{checkout.commit}^{{tree}}")
    verdicts["checks"] = _judge_checks(recipe, run, tree)


def _judge_recipe(recipe: Recipe, checkout: Checkout) -> Verdict:
    parts = {
        "image": [recipe.image] if recipe.image else [],
        "tools": [", ".join(recipe.tools)] if recipe.tools else [],
        "setup": list(_lines(recipe.setup)),
        "env": [f"{name}={value}" for name, value in recipe.env.items()],
        "check": list(recipe.check),
        "lock_files": [", ".join(recipe.lock_files)] if recipe.lock_files else [],
    }
    shown = [
        line
        for key, lines in parts.items()
        if lines or key in recipe.origins
        for line in (f"{key}, from {recipe.origins.get(key, 'the commands')}:", *(f"  {e}" for e in lines or ["none"]))
    ]
    detail = f"of {checkout.base_branch} ({checkout.commit[:12]})"
    verdict = warning(f"{detail}. {' '.join(recipe.problems)}", _FIX) if recipe.problems else ok(detail)
    return replace(verdict, log="\n".join(shown), data={"recipe": asdict(recipe)})


def _lines(steps: Sequence[Step], margin: str = "") -> Iterator[str]:
    for step in steps:
        yield f"{margin}{step.command}"
        if step.fallback:
            yield f"{margin}  if that fails:"
            yield from _lines(step.fallback, f"{margin}    ")


def _judge_setup(config: Config, recipe: Recipe, attempt: Attempt, sandbox: str) -> Verdict:
    if attempt.failure:
        return replace(failed(str(attempt.failure), _FIX), log=tail(attempt.failure.log, _LOG_CHARS))
    if not attempt.key:
        return skipped("there is nothing to install")
    size, added = attempt.manifest.size / MB, one_line(", ".join(attempt.added), 200) or "nothing"
    detail = f"{attempt.seconds:.0f} s in {sandbox}, and added {added} to the checkout; {size:,.0f} MB with $HOME"
    if size > config.worker.setup_cache_mb:
        return warning(f"{detail}, which is too large for the cache", "raise worker.setup_cache_mb")
    if attempt.manifest.notes:
        return replace(
            warning(f"{detail}. {' '.join(attempt.manifest.notes)}", _FIX), log=tail(attempt.manifest.log, _LOG_CHARS)
        )
    if recipe.origins.get("image") in (CONFIG, REPOSITORY_FILE) and sandbox != "docker":
        return warning(f"{detail}. Its image was not used", 'set worker.sandbox = "docker", if the checks need it')
    return ok(detail)


def _judge_checks(recipe: Recipe, run: Run, tree: str) -> Verdict:
    status, reason = comparison.status_of(run, run) if run.checks else (EvidenceStatus.NOT_RUN, None)
    detail = "; ".join(map(_outcome, run.checks))
    if not recipe.check:
        reason = why_no_checks(recipe)
        verdict = skipped(reason) if "check" in recipe.origins else warning("no test command was found", _NAME_ONE)
    elif not run.checks:
        verdict = skipped(reason := "Set-up failed.")
    elif status is EvidenceStatus.PASSED:
        verdict = ok(detail)
    elif status is EvidenceStatus.ALREADY_FAILING and any(each.results and each.results.passed for each in run.checks):
        verdict = warning(f"{detail}. Tickets are held to the tests that pass", _FIX)
    else:
        verdict = failed(f"{detail}. {reason}" if status is EvidenceStatus.NOT_RUN else detail, _FIX)
    evidence = Evidence(tree=tree, status=status, reason=reason, checks=tuple(map(comparison.summary_of, run.checks)))
    log = "\n".join(f"$ {each.command}\n{tail(each.output, _LOG_CHARS)}" for each in run.checks if each.is_red)
    return replace(verdict, log=log, data={"evidence": evidence.model_dump(mode="json")})


def _outcome(check: Check) -> str:
    ending = f"was ended by {check.ended_by}" if check.ended_by else f"exit code {check.exit_code}"
    if found := check.results:
        counts = f"{found.passed:,} passed, {found.failed:,} failed, {found.skipped:,} skipped"
        ending = f"{counts}, {ending}" if check.is_red else counts
    return f"`{one_line(check.command, 80)}`: {ending} ({check.seconds:.0f} s)"
