"""Servers on loopback, and names for them. No test here looks a name up, or connects to anything else."""

import datetime
import io
import socket
import ssl
import threading
import zipfile
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from worker.network import allowlist

WHEEL = "tinypkg-1.0-py3-none-any.whl"


class Site:
    """Keeps connections alive. A page is (status, headers, body), or a function of the handler."""

    def __init__(self, certificate=None, address="127.0.0.1"):
        self.pages = {"/": (200, {"Content-Type": "text/plain"}, b"welcome")}
        self.requests = []
        self.connections = 0
        site = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def answer(self):
                self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                site.requests.append((self.path, self.headers, self.body))
                page = site.pages.get(self.path.partition("?")[0], (404, {}, b"no such page"))
                if callable(page):
                    self.close_connection = True
                    return page(self)
                status, headers, body = page
                self.send_response(status)
                for name, value in {"Content-Length": len(body), **headers}.items():
                    self.send_header(name, str(value))
                self.end_headers()
                return self.wfile.write(b"" if self.command == "HEAD" else body)

            do_GET = do_HEAD = do_POST = do_PUT = answer

            def log_message(self, *args):
                """Stays quiet."""

        class Server(ThreadingHTTPServer):
            request_queue_size = 128

            def finish_request(self, request, address):
                site.connections += 1
                with suppress(OSError), context.wrap_socket(request, True) if certificate else request as connection:
                    Handler(connection, address, self)

        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
        self._server = Server((address, 0), Handler)
        self.port = self._server.server_port
        self.authority = f"{address}:{self.port}"
        self.url = f"http://{self.authority}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def serve(self, path, body, kind="text/plain", status=200, **headers):
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        content = body.encode() if isinstance(body, str) else body
        self.pages[path] = (status, {**({"Content-Type": kind} if kind else {}), **named}, content)

    def redirect(self, path, location):
        self.pages[path] = (302, {"Location": location}, b"")

    def be_an_index(self):
        self.serve("/simple/tinypkg/", f'<!DOCTYPE html><a href="/files/{WHEEL}">{WHEEL}</a>', "text/html")
        self.serve(f"/files/{WHEEL}", wheel(), "application/octet-stream")

    def close(self):
        self._server.shutdown()
        self._server.server_close()


class Names(dict):
    """Stands in for DNS, and records what it is asked."""

    def __init__(self, monkeypatch):
        self.asked = []
        monkeypatch.setattr(allowlist, "resolve", self._resolve)

    async def _resolve(self, name):
        self.asked.append(name)
        if name not in self:
            raise allowlist.Unreachable(f"{name} could not be looked up (unknown)")
        return [ip_address(each) for each in self[name]]


def dead_port():
    """A socket that holds a port and refuses connections to it."""
    held = socket.socket()
    held.bind(("127.0.0.1", 0))
    return held


def write_certificate(path, *names):
    """A self-signed certificate, with its key in the same file."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    subject, day = x509.Name.from_rfc4514_string(f"CN={names[0]}"), datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(subject, subject, key.public_key(), 1, now - day, now + day)
    builder = builder.add_extension(x509.SubjectAlternativeName(map(x509.DNSName, names)), critical=False)
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(pem) + private)
    return path


def wheel():
    files = {
        "tinypkg.py": "ANSWER = 6 * 7\n",
        "tinypkg-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: tinypkg\nVersion: 1.0\n",
        "tinypkg-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "tinypkg-1.0.dist-info/RECORD": "",
    }
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as packed:
        for name, text in files.items():
            packed.writestr(name, text)
    return archive.getvalue()
