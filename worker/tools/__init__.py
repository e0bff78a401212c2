"""The worker's tools, one to a file."""

from pydantic import ValidationError

from adapters.llm.messages import ToolCall, ToolSpec
from tickets.ledger import Refusal
from tickets.schema import Mandate
from worker.tools.ask import Ask
from worker.tools.base import Tool
from worker.tools.edit_file import EditFile
from worker.tools.hand_back import HandBack
from worker.tools.propose_change import ProposeChange
from worker.tools.propose_plan import ProposePlan
from worker.tools.read_file import ReadFile
from worker.tools.request_deploy import RequestDeploy
from worker.tools.shell import Shell
from worker.tools.stay_silent import StaySilent
from worker.tools.write_file import WriteFile

_ALL: tuple[type[Tool], ...] = (
    Shell,
    ReadFile,
    WriteFile,
    EditFile,
    ProposePlan,
    ProposeChange,
    RequestDeploy,
    Ask,
    StaySilent,
    HandBack,
)
_SPECS = {tool: tool.spec() for tool in _ALL}


def offered(mandate: Mandate) -> list[ToolSpec]:
    return [spec for tool, spec in _SPECS.items() if tool.is_offered(mandate)]


def parse(call: ToolCall, mandate: Mandate) -> Tool:
    if call.fault:
        raise Refusal(call.fault)
    tool = next((tool for tool in _ALL if tool.name == call.name and tool.is_offered(mandate)), None)
    if tool is None:
        names = ", ".join(spec.name for spec in offered(mandate))
        raise Refusal(f'This ticket (scope "{mandate.scope}") has no tool {call.name}. It has: {names}.')
    try:
        return tool.model_validate_json(call.arguments)
    except ValidationError as error:
        problems = (f"{'.'.join(map(str, each['loc'])) or 'arguments'}: {each['msg']}" for each in error.errors())
        raise Refusal("; ".join(problems)) from None
