"""The model call and the command alone, in a process that does nothing else."""

import asyncio
import gc
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from multiprocessing import get_context
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    SystemPromptPart,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.tools import ToolDefinition

from adapters.llm.connect import connect
from adapters.llm.exchange import Exchange
from adapters.llm.settings import ModelSettings
from worker.sandbox.base import SandboxSpec
from worker.sandbox.bubblewrap.engine import BubblewrapEngine
from worker.settings import WorkerSettings

Body = dict[str, Any]


class Baseline:
    def __init__(self, pipe: Connection) -> None:
        self._pipe = pipe

    def repeat(self, command: str, bodies: Sequence[Body]) -> float:
        """The seconds that it takes to run `command`, and then to make these requests."""
        self._pipe.send((command, bodies))
        return float(self._pipe.recv())


@contextmanager
def baseline_process(settings: ModelSettings, folder: Path) -> Iterator[Baseline]:
    context = get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_main, args=(theirs, settings, folder))
    process.start()
    theirs.close()
    try:
        ours.recv()
        yield Baseline(ours)
    finally:
        ours.close()
        process.join()


def _main(pipe: Connection, settings: ModelSettings, folder: Path) -> None:
    asyncio.run(_serve(pipe, settings, folder))


async def _serve(pipe: Connection, settings: ModelSettings, folder: Path) -> None:
    spec = SandboxSpec("T-1.1", folder / "files", folder / "git", folder / "scratch", False, repos=folder / "repos")
    for name in ("files/.git", "git", "scratch", "repos"):
        (folder / name).mkdir(parents=True)
    worker, connection = WorkerSettings(), connect(settings)
    sandbox = (await BubblewrapEngine.start(worker, folder)).open(spec)
    gc.freeze()  # or a collection that walks the libraries would make the baseline look slower than it need be
    pipe.send("ready")
    try:
        while True:
            command, bodies = pipe.recv()
            requests = [(_messages(body), _parameters(body)) for body in bodies]
            gc.collect()  # making the messages is not timed, so neither is clearing up after it
            began = time.perf_counter()
            result = await sandbox.run(command, worker.command_seconds)
            for messages, parameters in requests:
                await Exchange(connection, settings).streamed(messages, parameters)
            seconds = time.perf_counter() - began
            if result.exit_code != 0:
                raise RuntimeError(f"the baseline's command failed: {result.output}")
            pipe.send(seconds)
    except EOFError:
        pass
    finally:
        await sandbox.close()
        await connection.close()


def _parameters(body: Body) -> ModelRequestParameters:
    functions = (tool["function"] for tool in body.get("tools", []))
    return ModelRequestParameters(
        function_tools=[
            ToolDefinition(
                name=each["name"], description=each["description"], parameters_json_schema=each["parameters"]
            )
            for each in functions
        ]
    )


def _messages(body: Body) -> list[ModelMessage]:
    history: list[ModelMessage] = []
    asked: list[ModelRequestPart] = []
    for message in body["messages"]:
        if message["role"] == "assistant":
            history += [ModelRequest(asked), _response(message)]
            asked = []
        elif message["role"] == "tool":
            asked.append(ToolReturnPart("shell", message["content"], message["tool_call_id"]))
        else:
            asked.append((SystemPromptPart if message["role"] == "system" else UserPromptPart)(message["content"]))
    return [*history, ModelRequest(asked)]


def _response(message: Body) -> ModelResponse:
    calls = message.get("tool_calls", [])
    parts = [ToolCallPart(call["function"]["name"], call["function"]["arguments"], call["id"]) for call in calls]
    return ModelResponse(parts) if parts else ModelResponse([TextPart(message["content"])])
