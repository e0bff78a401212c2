"""The images that people and Signalbox upload to the fake GitHub. Its addresses are shaped as on Enterprise Server."""

import mimetypes
import re
import uuid

import cmarkgfm
from cmarkgfm.cmark import Options

from signalbox.demo.github import NOT_FOUND, user
from signalbox.demo.serving import Response
from tests.support.fakes.faults import error

_SIGNATURE = "signed"


class Uploading:
    def __init__(self, *args, **kwargs):
        self.uploads = {}
        self.downloads = []  # the requests for them
        super().__init__(*args, **kwargs)

    def upload(self, login, content, *, is_private=None):
        """Returns its address. `content` may be the Response that its storage gives."""
        name = str(uuid.uuid4())
        is_private = self.repository["private"] if is_private is None else is_private
        self.uploads[name] = (user(login)["id"], content, is_private)
        return f"{self.server.url}/user-attachments/assets/{name}"

    def respond(self, request):
        if match := re.fullmatch(r"/(user-attachments/assets|storage/user/\d+/files)/([\w-]+)", request.path):
            self.downloads.append(request)
            return self._download(request, match[2], is_storage=match[1].startswith("storage"))
        return super().respond(request)

    def routes(self):
        return [
            ("POST", "/user-attachments/assets", self._take_upload),
            ("GET", r"~/issues/comments/(\d+)", lambda r, n: self._one(r, self.comments, n)),
            ("GET", r"~/pulls/comments/(\d+)", lambda r, n: self._one(r, self.inline_comments, n)),
            ("GET", r"~/pulls/\d+/reviews/(\d+)", lambda r, n: self._one(r, self.reviews, n)),
            *super().routes(),
        ]

    def _take_upload(self, request):
        is_installation = request.headers["authorization"].partition(" ")[2].startswith("ghs_")
        if self.prefix or is_installation or request.query.get("repository_id") != str(self.repository["id"]):
            return NOT_FOUND
        name, media_type = request.query["name"], request.query["content_type"]
        named_as = "image/webp" if name.endswith(".webp") else mimetypes.guess_type(name)[0]
        if not media_type.startswith(("image/", "video/")) or media_type != named_as:
            return error(422, "Validation Failed")
        return Response(201, {"url": self.upload(self.login, request.body)})

    def _get_issue(self, request, number):
        found = super()._get_issue(request, number)
        return self._as_asked(request, found.body) if found.status == 200 else found

    def _one(self, request, items, number):
        return next((self._as_asked(request, each) for each in items if each["id"] == int(number)), NOT_FOUND)

    def _as_asked(self, request, item):
        """It signs every upload, from whichever repository, which is the worst that GitHub could do."""
        if "html+json" not in request.headers.get("accept", ""):
            return Response(200, item)
        html = cmarkgfm.github_flavored_markdown_to_html(item["body"] or "", Options.CMARK_OPT_UNSAFE)
        html = re.sub(r"/user-attachments/assets/([\w-]+)", lambda match: self._stored_at(match[1]), html)
        return Response(200, {key: value for key, value in item.items() if key != "body"} | {"body_html": html})

    def _stored_at(self, name):
        return f"/storage/user/{self.uploads[name][0]}/files/{name}?token={_SIGNATURE}"

    def _download(self, request, name, *, is_storage):
        if name not in self.uploads:
            return NOT_FOUND
        _, content, is_private = self.uploads[name]
        if not is_storage:
            may_see = not is_private or "authorization" in request.headers
            return Response(302, b"", {"Location": self._stored_at(name)}) if may_see else NOT_FOUND
        if request.query.get("token") != _SIGNATURE:
            return NOT_FOUND
        return content if isinstance(content, Response) else Response(200, content, {"Content-Type": "image/png"})
