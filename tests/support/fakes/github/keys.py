"""A GitHub App's key pair, made once for each test process."""

from functools import cache

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

APP_ID = "7"


@cache
def app_key():
    return rsa.generate_private_key(public_exponent=65_537, key_size=2048)


def private_pem(key=None, form=serialization.PrivateFormat.TraditionalOpenSSL, password=None):
    """By default in PKCS#1, as GitHub hands it out."""
    encryption = serialization.BestAvailableEncryption(password) if password else serialization.NoEncryption()
    return (key or app_key()).private_bytes(serialization.Encoding.PEM, form, encryption).decode()


def public_pem():
    form = serialization.PublicFormat.SubjectPublicKeyInfo
    return app_key().public_key().public_bytes(serialization.Encoding.PEM, form).decode()


def app_secrets():
    return {"app_id": APP_ID, "private_key": private_pem()}


def become_app(world, monkeypatch):
    monkeypatch.delenv("SIGNALBOX_GITHUB_TOKEN")
    for name, value in app_secrets().items():
        monkeypatch.setenv(f"SIGNALBOX_GITHUB_{name.upper()}", value)
    world.github.app_public_key = public_pem()
    world.github.tokens.clear()
