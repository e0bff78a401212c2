"""A certificate authority that only this process's sandboxes trust, so that a registry keeps its real URL there.

Lock files and package metadata hold those URLs. Under any other address they would have to be rewritten on the way
in, and a lock file that the worker updates would carry the wrong one into a pull request.
"""

import os
import ssl
from datetime import UTC, datetime, timedelta
from functools import cache, lru_cache
from pathlib import Path
from secrets import token_bytes
from tempfile import NamedTemporaryFile

import certifi
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID

from adapters.hostnames import address_of

_PEM = serialization.Encoding.PEM
_NAME = x509.Name.from_rfc4514_string("CN=Signalbox registry proxy")
_LIFE = timedelta(days=3650)  # the key dies with the process
_KEY = ec.generate_private_key(ec.SECP256R1())


@cache
def own_certificate() -> bytes:
    signs_only = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
    own = _certificate(_NAME, _KEY).add_extension(x509.BasicConstraints(True, 0), True).add_extension(signs_only, True)
    return own.sign(_KEY, hashes.SHA256()).public_bytes(_PEM)


@cache
def trusted_bundle() -> bytes:
    """The usual authorities too, since most clients take one file in place of their own."""
    named = Path(os.environ.get("SSL_CERT_FILE", ""))
    usual = (named if named.is_file() else Path(certifi.where())).read_bytes()
    # Parsed and not copied, because people keep private keys in the same file.
    begin, end = b"-----BEGIN CERTIFICATE-----", b"-----END CERTIFICATE-----\n"
    blocks = [begin + rest.partition(end.strip())[0] + end for rest in usual.split(begin)[1:]]
    return b"".join([own_certificate(), *blocks])


@lru_cache(256)
def server_context_for(host: str) -> ssl.SSLContext:
    key, address = ec.generate_private_key(ec.SECP256R1()), address_of(host)
    name = x509.IPAddress(address) if address else x509.DNSName(host)
    certificate = (
        _certificate(x509.Name.from_rfc4514_string("CN=registry"), key)
        .add_extension(x509.SubjectAlternativeName([name]), False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), False)
        .sign(_KEY, hashes.SHA256())
    )
    context, password = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), token_bytes(32).hex().encode()
    locked = key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.BestAvailableEncryption(password))
    with NamedTemporaryFile() as file:  # `ssl` reads a key from nowhere else
        file.write(certificate.public_bytes(_PEM) + locked)
        file.flush()
        context.load_cert_chain(file.name, password=password)
    return context


def _certificate(subject: x509.Name, key: ec.EllipticCurvePrivateKey) -> x509.CertificateBuilder:
    now, public = datetime.now(UTC), key.public_key()
    # From yesterday, since a virtual machine's clock can lag.
    builder = x509.CertificateBuilder(
        _NAME, subject, public, x509.random_serial_number(), now - timedelta(1), now + _LIFE
    )
    builder = builder.add_extension(x509.SubjectKeyIdentifier.from_public_key(public), False)
    return builder.add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(_KEY.public_key()), False)
