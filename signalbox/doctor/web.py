"""Egress and search. No listed host is contacted, and no query is spent."""

from pathlib import Path
from secrets import token_hex
from tempfile import TemporaryDirectory

from adapters.hostnames import HostPattern, Target
from adapters.text import counted
from signalbox.config.model import Config
from signalbox.doctor.findings import Finding, Section, Verdict, failed, failed_with, ok, skipped, warning
from worker.network.allowlist import Allowlist, Denied, Unreachable
from worker.network.company_proxy import CompanyProxy
from worker.network.egress import Egress
from worker.sandbox.base import Engine, SandboxError, SandboxSpec
from worker.sandbox.choose import choose_engine
from worker.sandbox.group import Group
from worker.settings import SearchSettings

_FIX = "correct it under [web]"
_TRIAL_SECONDS = 30


async def examine_web(section: Section, config: Config) -> list[Finding]:
    """Nothing, for what is not configured."""
    registries = [registry for repo in config.repos.values() for registry in repo.registries]
    allowlist = Allowlist(config.web, (entry for repo in config.repos.values() for entry in repo.egress), registries)
    findings = []
    if allowlist.entries:
        findings.append(await section.examine("egress hosts", _check_hosts(allowlist), _FIX))
    if allowlist.destinations:
        findings.append(await section.examine("egress bridge", _check_bridge(config, allowlist), _FIX))
    if config.web.search:
        findings.append(section.note("search", _judge_search(config.web.search)))
    return findings


async def _check_hosts(allowlist: Allowlist) -> Verdict:
    for pattern in map(HostPattern.parse, allowlist.entries):
        try:
            if not pattern.is_wildcard:
                await allowlist.route(Target(pattern.host, pattern.ports[0]))
        except Denied as denial:
            return failed(str(denial), "add its network to web.internal_networks")
        except Unreachable as failure:
            return failed(str(failure), "correct the name, or this machine's DNS")
    try:
        proxy = CompanyProxy.configured()
    except ValueError:
        return warning("https_proxy cannot be used, so egress connects directly", "write it as http://HOST:PORT")
    return ok(f"{counted(len(allowlist.entries), 'host')} listed" + (f", by way of {proxy.target}" if proxy else ""))


async def _check_bridge(config: Config, allowlist: Allowlist) -> Verdict:
    try:
        engine = await choose_engine(config.worker, config.data_dir)
    except SandboxError:
        return skipped("needs a sandbox that works")
    try:
        if engine.name == "none":
            return warning("with no sandbox, the list binds only fetch", 'set worker.sandbox = "auto"')
        return await _try_bridge(engine, config, allowlist)
    except SandboxError as error:
        return failed_with(error, _FIX)
    finally:
        await engine.close()


async def _try_bridge(engine: Engine, config: Config, allowlist: Allowlist) -> Verdict:
    name = f"trial-{token_hex(4)}"
    egress = Egress(name, config.web, allowlist)
    with TemporaryDirectory(prefix="sandbox-trial-", dir=config.data_dir) as root:
        spec = SandboxSpec(name, Path(root, "files"), None, Path(root, "scratch"), writable=False)
        spec.files.mkdir()
        spec.scratch.mkdir()
        group = Group(engine, spec, egress, Path(root, "egress"))
        try:
            await group.run(":", _TRIAL_SECONDS)
        finally:
            await group.close()
    problem = next((news for news, is_refusal in egress.take_news().items() if is_refusal), None)
    return failed_with(SandboxError(problem), _FIX) if problem else ok(f"starts in {engine.name}")


def _judge_search(search: SearchSettings) -> Verdict:
    if search.key_variable and search.api_key is None:
        return failed(f"{search.provider} has no key", f"set {search.key_variable}")
    return ok(
        f"{search.provider}, for {'every ticket' if search.private_tickets else 'public tickets only'}; not tried"
    )
