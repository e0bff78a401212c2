"""Starts each MCP server and compares its tools with what the config says about them. No tool is called."""

import asyncio

from adapters.mcp.confinement import why_exposed
from adapters.mcp.connection import Connection
from adapters.mcp.messages import McpFailure
from adapters.mcp.settings import matches
from adapters.text import counted
from rules.scope import GateName
from rules.validation import suggestion
from signalbox.config.model import Config
from signalbox.doctor.findings import Finding, Section, Verdict, failed, ok, warning


async def examine_mcp(section: Section, config: Config) -> list[Finding]:
    checks = (section.examine(f"MCP server {name}", _list(name, config), _fix(name)) for name in config.mcp)
    return list(await asyncio.gather(*checks))


async def _list(name: str, config: Config) -> Verdict:
    server = config.mcp[name]
    try:
        async with Connection(server) as connection:
            tools = [tool.name for tool in await connection.tools()]
    except McpFailure as failure:
        return failed(str(failure), _fix(name))
    allowed = {
        rule.name: [entry.partition(".")[2] for entry in rule.mcp if entry.startswith(f"{name}.")]
        for rule in config.all_rules
    }
    lists = {"read_only": server.read_only, **{f'rule "{rule}"': patterns for rule, patterns in allowed.items()}}
    for where, patterns in lists.items():
        for pattern in patterns:
            if not any(matches(tool, [pattern]) for tool in tools):
                return warning(f'"{pattern}" in {where} matches none of its tools', suggestion(pattern, tools))
    gated = [tool for tool in tools if not server.is_read_only(tool)]
    for rule in config.all_rules:
        if not rule.approvers_of(GateName.ACTION) and any(matches(tool, allowed[rule.name]) for tool in gated):
            return warning(f'only the operator can approve the calls of rule "{rule.name}"', "name its approvers")
    if why := why_exposed(server):
        fix = f"install bubblewrap (Linux only), run it with `docker run -i`, or set sandbox = false in [mcp.{name}]"
        return warning(f"it can read data_dir and secrets.env, because {why}", fix)
    return ok(f"{counted(len(tools), 'tool')}, {len(tools) - len(gated)} of them marked read-only")


def _fix(name: str) -> str:
    return f"check [mcp.{name}], and that its variables are set"
