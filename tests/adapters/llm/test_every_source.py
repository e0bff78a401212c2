"""An image from each source, through the daemon and the ledger, in each provider's wire format."""

import base64
import json
from io import BytesIO

import pytest
from anthropic.types.beta import BetaMessageParam
from openai.types.chat import ChatCompletionMessageParam
from openai.types.responses import EasyInputMessageParam
from openai.types.responses.response_input_param import FunctionCallOutput
from PIL import Image

from signalbox.demo.script import calls, says
from tests.adapters.llm.conversation import MODELS, conforms, saying, talking
from tests.support.builders.pictures import png
from tests.support.fakes import clouds
from tests.support.fakes.model import images_in
from tests.support.rig.console import Api, attached
from tests.support.rig.slack_world import slack_rule
from tests.support.rig.world import rule
from tickets.runs import images, transcript
from worker.context.images import images_of, with_pixels

SDK_TYPES = {
    "openai-compatible": ChatCompletionMessageParam,
    "openai-responses": EasyInputMessageParam | FunctionCallOutput,
    "anthropic": BetaMessageParam,
}


def stored_steps(db, ticket):
    steps = transcript.messages(db, transcript.lead_run(db, ticket))
    pixels = images.load(db, ticket, {image.sha256 for step in steps for image in images_of(step)})
    return [with_pixels(step, pixels) for step in steps]


@pytest.mark.with_slack
def test_images_from_every_source_reach_every_provider(world, notes, talk, cloud):
    def read_a_file(_request):
        (world.workspace / "scratch" / "own.png").write_bytes(png(5))
        return calls("read_file", path="$SCRATCH/own.png")

    rules = [slack_rule(scope="answer"), rule(scope="answer", mcp=["notes.*"])]
    world.start(mcp={"notes": notes.table(read_only=["draw"], private=False)}, rules=rules)
    world.model.otherwise = says("Seen.")
    world.request(f"@signalbox see ![]({world.github.upload('maintainer', png(2))})")
    Api(world).post("tickets/T-1/reply", text="See.", attachments=[attached("console.png", png(3))])
    world.model.will(read_a_file, calls("notes__draw"))
    (world.folder / "terminal.png").write_bytes(png(4))
    assert world.cli("reply", "T-1", "See.", "--attach", "terminal.png").returncode == 0
    world.settle()
    seen = images_in(world.model.requests[-1])
    world.post("@signalbox see this", files={"slack.png": png(7)})
    seen += images_in(world.model.requests[-1])
    assert [Image.open(BytesIO(each)).width for each in seen] == [2, 3, 4, 5, 6, 7]

    def has_them_all(body):
        sent = json.dumps(body).replace("-", "+").replace("_", "/")  # Google's SDK uses the URL-safe alphabet
        return all(base64.b64encode(each).decode() in sent for each in seen)

    history = [*world.ledger.query(stored_steps, 1), *world.ledger.query(stored_steps, 2)[:-1]]
    for provider, sdk_type in SDK_TYPES.items():
        talk.history = history
        talk.use(provider)
        talk.step(saying(provider))
        sent = talk.endpoint.sent
        showing = [each for each in sent.get("messages") or sent["input"] if "image/png" in json.dumps(each)]
        assert has_them_all(showing) and conforms(showing, list[sdk_type]), provider
    for api in MODELS:  # their fake checks each request by the SDK's types
        on_cloud = talking(cloud, api)
        on_cloud.history = history
        on_cloud.step(clouds.reply(api))
        assert has_them_all(cloud.sent), api
