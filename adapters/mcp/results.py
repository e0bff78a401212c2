"""Turning a tool's answer into text and files."""

import base64
import hashlib
import json
import mimetypes

from mcp.types import (
    AudioContent,
    BlobResourceContents,
    CallToolResult,
    ContentBlock,
    EmbeddedResource,
    ImageContent,
    ResourceLink,
    TextContent,
    TextResourceContents,
)

from adapters.images import prepare_all
from adapters.mcp.messages import MAX_FILE_BYTES, Result
from adapters.redaction import redact, redact_known
from adapters.text import head_and_tail, storable

MAX_FILES = 10
"""MCP: the files of a result."""
MAX_TEXT_CHARS = 1_000_000
"""MCP: the text of a result."""


def as_result(answer: CallToolResult) -> Result:
    files: dict[str, bytes] = {}
    parts = [_describe(block, files) for block in answer.content]
    # A server should repeat its structured content as text, so it is needed only where there is none.
    if answer.structured_content is not None and not any(isinstance(each, TextContent) for each in answer.content):
        parts.append(json.dumps(answer.structured_content, ensure_ascii=False))
    images, refusals = prepare_all({f"$SCRATCH/{path}": content for path, content in files.items()})
    parts += (f"[Not shown: {why}.]" for why in refusals)
    text = head_and_tail(storable(redact("\n".join(parts))), MAX_TEXT_CHARS)
    return Result(text.strip() or "[no content]", answer.is_error, files, images)


def _describe(block: ContentBlock, files: dict[str, bytes]) -> str:
    match block:
        case TextContent():
            return block.text
        case ImageContent() | AudioContent():
            return _keep(block.data, block.mime_type, files)
        case EmbeddedResource(resource=BlobResourceContents() as blob):
            return _keep(blob.blob, blob.mime_type, files)
        case EmbeddedResource(resource=TextResourceContents() as resource):
            return f"[{resource.uri}]\n{resource.text}"
        case ResourceLink():
            return f"[link: {block.name}, {block.uri}] {block.description or ''}".strip()
    return f"[{block.type} content, left out]"


def _keep(encoded: str, media_type: str | None, files: dict[str, bytes]) -> str:
    kind = (media_type or "").partition(";")[0].strip() or "binary content"
    try:
        content = base64.b64decode("".join(encoded.split()), validate=True)
    except ValueError:
        return f"[{kind}, left out: it is not base64]"
    if len(files) >= MAX_FILES or len(content) + sum(map(len, files.values())) > MAX_FILE_BYTES:
        return f"[{kind}, left out: a result holds at most {MAX_FILES} files and {MAX_FILE_BYTES:,} bytes]"
    if redact_known(text := content.decode("latin-1")) != text:
        return f"[{kind}, left out: it holds a credential]"
    # Named by its content, so that the server has no say in where it lands.
    path = f"mcp/{hashlib.sha256(content).hexdigest()[:10]}{mimetypes.guess_extension(kind) or '.bin'}"
    files[path] = content
    return f"[{kind}, {len(content):,} bytes: $SCRATCH/{path}]"
