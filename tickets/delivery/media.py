"""The files that GitHub takes as uploads, and shows in a comment."""

from pathlib import PurePosixPath

from adapters.images import is_image

MAX_IMAGE_UPLOAD_BYTES = 10 * 1024 * 1024
"""Attachments: an image that a GitHub comment shows."""
_TYPES = {
    ".png": "image/png",
    ".jpg": "image/jpeg",
    ".jpeg": "image/jpeg",
    ".gif": "image/gif",
    ".webp": "image/webp",
    ".svg": "image/svg+xml",
    ".mp4": "video/mp4",
    ".mov": "video/quicktime",
    ".webm": "video/webm",
}
ONLY_THESE = f"GitHub takes only images of up to {MAX_IMAGE_UPLOAD_BYTES >> 20} MiB and videos ({' '.join(_TYPES)})."


def type_of(name: str, content: bytes) -> str | None:
    """None for any other file. GitHub goes by the name alone, and would show a mislabelled file as a broken one."""
    media_type = _TYPES.get(PurePosixPath(name).suffix.lower())
    if media_type is None:
        return None
    if media_type.startswith("video/"):  # its limit depends on the owner's plan
        return media_type if b"\0" in content else None
    is_as_named = b"<svg" in content if media_type == "image/svg+xml" else is_image("", content)
    return media_type if is_as_named and len(content) <= MAX_IMAGE_UPLOAD_BYTES else None
