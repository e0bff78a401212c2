import asyncio

import pytest

from signalbox.demo.remote import BareRepository
from tests.support.builders.values import checkout_of
from tickets.runs.mounts import Fetched
from worker.workspace import mounts
from worker.workspace.checkout import Workspace

pytestmark = pytest.mark.slow


def test_a_repository_appears_read_only_in_a_sandbox_that_is_already_running(harness, spec, tmp_path):
    workspace = Workspace(spec.files.parent)
    workspace.repos.mkdir()
    remote = BareRepository(tmp_path / "web.git", {"client.js": "calls it\n"})

    async def scenario():
        async with harness.open(repos=workspace.repos) as sandbox:
            before = await sandbox.run("ls $REPOS", 60)
            await mounts.mount(workspace, "acme/web", Fetched(checkout=checkout_of(remote)))
            read = await sandbox.run("cd $REPOS/acme/web && cat client.js && git log --format=%s", 60)
            return before, read, await sandbox.run("echo x > $REPOS/acme/web/client.js || mkdir $REPOS/new", 60)

    before, read, written = asyncio.run(scenario())
    assert (before.exit_code, before.output) == (0, "")
    assert read.output == "calls it\nStart the project\n"
    assert written.output.count("Read-only file system") == 2
