import json
from urllib.parse import urlencode

import pytest

from signalbox import observe

EVENT = {"type": "event_callback", "text": "Is the café open?"}
COMMAND = {"command": "/signalbox", "text": "Is the café open?"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
@pytest.mark.parametrize(
    ("text", "payload"),
    [
        (json.dumps(EVENT, ensure_ascii=False), EVENT),
        (urlencode({"payload": json.dumps(EVENT)}), EVENT),
        (urlencode(COMMAND), COMMAND),
        (urlencode(dict(reversed(COMMAND.items()))), COMMAND),
    ],
)
def test_each_form_is_read_as_any_editor_saves_it(tmp_path, text, payload, encoding):
    (tmp_path / "saved").write_text(f"{text}\r\n", encoding)
    assert observe.load_payload(tmp_path / "saved") == payload


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b" \n", "the file is empty"),
        (b"```json\n{}\n```", "line 1, column 1; remove the ``` lines"),
        (b'{\n// why\n"a": 1}', "line 2, column 1; remove the comment"),
        (b'{"a": 1,\n}', "remove the comma"),
        (b"{'a': 1}", "straight double quotes"),
        (b'{"a": ', "cut short"),
        (b"{}\n{}", "a file of its own"),
        (b'{"a": "caf\xe9"}', "save it as UTF-8"),
    ],
)
def test_what_is_no_payload_is_refused_with_the_fix(tmp_path, content, message):
    (tmp_path / "saved").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        observe.load_payload(tmp_path / "saved")
