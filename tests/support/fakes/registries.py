"""A registry on loopback that demands a token, and projects that depend on its packages."""

import hashlib
import io
import json
import tarfile
import zipfile
from base64 import b64encode

from tests.support.fakes.sites import WHEEL, wheel

TOKEN = "registry-token-7f3a9c51e2"
BEARER = f"Bearer {TOKEN}"
BASIC = "Basic " + b64encode(f"builder:{TOKEN}".encode()).decode()
SPELLINGS = (TOKEN, BASIC.removeprefix("Basic ").rstrip("="))


def guard(site, path, body, authorization, kind="application/octet-stream"):
    content = body.encode() if isinstance(body, str) else body

    def page(handler):
        is_known = handler.headers.get("Authorization") == authorization
        handler.send_response(200 if is_known else 401)
        handler.send_header("Content-Type", kind)
        handler.send_header("Content-Length", str(len(content) if is_known else 0))
        handler.send_header("Connection", "close")
        handler.end_headers()
        handler.wfile.write(content if is_known and handler.command == "GET" else b"")

    site.pages[path] = page


def python_project(site, root):
    """Returns the project's files, its `[repos]` keys and the command that tests it."""
    link = f'<!DOCTYPE html><a href="{root}/python/files/{WHEEL}">{WHEEL}</a>'
    guard(site, "/python/simple/tinypkg/", link, BASIC, "text/html")
    guard(site, f"/python/files/{WHEEL}", wheel(), BASIC)
    test = "class Answer(unittest.TestCase):\n    def test_it(self):\n        self.assertEqual(tinypkg.ANSWER, 42)\n"
    files = {"requirements.txt": "tinypkg==1.0\n", "test_answer.py": f"import unittest, tinypkg\n{test}"}
    settings = {
        "setup": ["python3 -m venv .venv", "pip install -r requirements.txt"],
        "env": {"PATH": "/workspace/.venv/bin:$PATH", "PIP_DISABLE_PIP_VERSION_CHECK": "1"},
        "registries": [{"kind": "python", "url": f"{root}/python", "username": "builder", "token_env": "PACKAGES"}],
    }
    return files, settings, "python -m unittest"


def npm_project(site, root):
    answer, _ = (_publish(site, root, name) for name in ("answer", "extra"))
    manifest = {"name": "app", "dependencies": {"@acme/answer": "1.0.0"}, "scripts": {"test": "node test.js"}}
    locked = {"version": "1.0.0", "resolved": answer["tarball"], "integrity": answer["integrity"]}
    packages = {"": {"name": "app", "dependencies": manifest["dependencies"]}, "node_modules/@acme/answer": locked}
    files = {
        "package.json": json.dumps(manifest),
        "package-lock.json": json.dumps({"name": "app", "lockfileVersion": 3, "packages": packages}),
        "test.js": 'require("assert").equal(require("@acme/answer"), 42); console.log("OK")\n',
    }
    registry = {"kind": "npm", "url": f"{root}/npm", "scope": "@acme", "token_env": "PACKAGES"}
    return files, {"setup": "npm ci", "registries": [registry]}, "npm test"


def go_project(site, root):
    """Its test only finds the package, since compiling Go's standard library takes long."""
    module, archive = "git.test/acme/answer", io.BytesIO()
    with zipfile.ZipFile(archive, "w") as packed:
        packed.writestr(f"{module}@v1.0.0/go.mod", f"module {module}\n")
        packed.writestr(f"{module}@v1.0.0/answer.go", "// OK\npackage answer\n")
    for ending, body in {
        "info": '{"Version": "v1.0.0"}',
        "mod": f"module {module}\n",
        "zip": archive.getvalue(),
    }.items():
        guard(site, f"/go/{module}/@v/v1.0.0.{ending}", body, BEARER)
    files = {"go.mod": f"module app\n\ngo 1.19\n\nrequire {module} v1.0.0\n"}
    registry = {"kind": "go", "url": f"{root}/go", "token_env": "PACKAGES"}
    settings = {"setup": f"go mod download {module}", "registries": [registry]}
    return files, settings, f"GOPROXY=off go list -f '{{{{.Doc}}}}' {module}"


def _publish(site, root, name):
    manifest, archive = {"name": f"@acme/{name}", "version": "1.0.0"}, io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        for path, text in {"package.json": json.dumps(manifest), "index.js": "module.exports = 42\n"}.items():
            member = tarfile.TarInfo(f"package/{path}")
            member.size = len(text)
            tar.addfile(member, io.BytesIO(text.encode()))
    path = f"/npm/@acme/{name}/-/{name}-1.0.0.tgz"
    digest = b64encode(hashlib.sha512(archive.getvalue()).digest()).decode()
    dist = {"tarball": root + path, "integrity": f"sha512-{digest}"}
    versions = {"dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": manifest | {"dist": dist}}}
    guard(site, path, archive.getvalue(), BEARER)
    guard(site, f"/npm/@acme%2f{name}", json.dumps({"name": manifest["name"], **versions}), BEARER, "application/json")
    return dist
