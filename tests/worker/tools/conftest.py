import asyncio
import json

import pytest

from adapters.llm.messages import Reply, ToolCall
from rules.scope import Scope
from signalbox.demo.remote import BareRepository
from tests.support.builders.values import checkout_of
from tickets.models.tables import Mandate, Ticket
from worker.environment import Environment
from worker.tools.base import Offer, ToolContext
from worker.tools.registry import Toolbox, every_tool
from worker.workspace.checkout import Workspace

FILES = {".gitignore": "build/\n", "top.py": "needle\n", "src/app.py": "hay\nneedle = 1\n"}


class Tools:
    """The tools that need only a checkout, with no daemon around them."""

    def __init__(self, workspace):
        self.workspace, self.files = workspace, workspace.files
        self.environment = Environment("T-1", workspace, None, None)
        self.environment.writable = True
        self.context = ToolContext(None, self.environment, Ticket(), Mandate(scope=Scope.CHANGE), 1, 16_000, None)
        self.toolbox = Toolbox([Offer(tool.spec(), tool.call) for tool in every_tool()], self.context)

    def outcome(self, name, arguments):
        text = arguments if isinstance(arguments, str) else json.dumps(arguments)
        return asyncio.run(self.toolbox.use(self.understood(name, text), self.context))

    def understood(self, name, arguments):
        return self.toolbox.understood(Reply(calls=(ToolCall(id="1", name=name, arguments=arguments),))).calls[0]

    def __call__(self, name, /, **arguments):
        outcome = self.outcome(name, arguments)
        return f"Error: {outcome.text}" if outcome.failed else outcome.text

    def put(self, path, content):
        (self.files / path).parent.mkdir(parents=True, exist_ok=True)
        (self.files / path).write_bytes(content.encode() if isinstance(content, str) else content)

    def get(self, path):
        return (self.files / path).read_bytes()


@pytest.fixture(scope="session")
def remote(tmp_path_factory):
    return BareRepository(tmp_path_factory.mktemp("tools") / "remote.git", FILES)


@pytest.fixture
def tools(tmp_path, remote):
    workspace = Workspace(tmp_path / "workspace")
    asyncio.run(workspace.create(checkout_of(remote), None))
    return Tools(workspace)
