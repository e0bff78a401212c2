"""An image registry on loopback that has one image, `present:1`, which holds only busybox."""

import gzip
import hashlib
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.rig.containers import image_layer

_TYPE = "application/vnd.oci.image"


@contextmanager
def registry():
    """Yields its address."""
    pages = _pages()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = pages.get(self.path, b'{"errors": [{"code": "MANIFEST_UNKNOWN", "message": "manifest unknown"}]}')
            self.send_response(200 if self.path in pages else 404)
            self.send_header("Content-Type", f"{_TYPE}.manifest.v1+json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            """Podman tries TLS first, which would be logged as a bad request."""

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def _pages():
    pages = {"/v2/": b"{}"}

    def blob(kind, content):
        pages[f"/v2/present/blobs/{_digest(content)}"] = content
        return {"mediaType": f"{_TYPE}.{kind}", "digest": _digest(content), "size": len(content)}

    layer = image_layer()
    config = {"os": "linux", "config": {}, "rootfs": {"type": "layers", "diff_ids": [_digest(layer)]}}
    manifest = {
        "schemaVersion": 2,
        "config": blob("config.v1+json", json.dumps(config).encode()),
        "layers": [blob("layer.v1.tar+gzip", gzip.compress(layer, 1))],
    }
    return pages | {"/v2/present/manifests/1": json.dumps(manifest).encode()}


def _digest(content):
    return f"sha256:{hashlib.sha256(content).hexdigest()}"
