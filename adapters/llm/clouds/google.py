"""Gemini, on Google's own API or on Vertex AI, and the account with which Vertex AI is used."""

import threading

import google.auth
import httpx2
from google.auth.credentials import Credentials, TokenState
from google.auth.exceptions import DefaultCredentialsError
from google.auth.transport.requests import Request
from google.genai import Client
from google.genai.types import HttpOptions
from pydantic_ai.models.google import GoogleModel, GoogleModelSettings
from pydantic_ai.providers.google import GoogleProvider
from pydantic_ai.providers.google_cloud import GoogleCloudProvider

from adapters.llm.connection import Connection
from adapters.llm.settings import ModelSettings, read_variable
from adapters.redaction import register_secret

_SCOPE = "https://www.googleapis.com/auth/cloud-platform"
_NO_LOGIN = (
    "it has no usable login: run `gcloud auth application-default login`, "
    "or set GOOGLE_APPLICATION_CREDENTIALS to the path of a key file"
)


class Account:
    """A key if the settings name one, and otherwise Application Default Credentials."""

    def __init__(self, settings: ModelSettings) -> None:
        self.region = settings.region or read_variable("GOOGLE_CLOUD_LOCATION") or "global"
        self.project = settings.project or read_variable("GOOGLE_CLOUD_PROJECT")
        self.credentials: Credentials | None = None
        self._slot = f"Google token for {settings.name}"
        self._renewing = threading.Lock()
        if settings.uses_cloud_login:
            try:
                self.credentials, own_project = google.auth.default(scopes=[_SCOPE])
            except DefaultCredentialsError:
                raise ValueError(_NO_LOGIN) from None
            self.project = self.project or own_project
        # A key for Gemini belongs to a project.
        if not self.project and (settings.uses_cloud_login or settings.speaks_anthropic):
            raise ValueError("it has no project: set project, or GOOGLE_CLOUD_PROJECT")

    def log_in(self) -> None:
        assert self.credentials
        with self._renewing:
            if self.credentials.token_state is not TokenState.FRESH:
                self.credentials.refresh(Request())  # type: ignore[no-untyped-call]
            register_secret(self.credentials.token, replaces=self._slot)


def connect(settings: ModelSettings) -> Connection:
    # Left to choose, the SDK takes aiohttp, with which it sends a failed request again.
    http = httpx2.AsyncClient(timeout=settings.timeout_seconds)
    options = HttpOptions(base_url=settings.address or None, httpx_async_client=http)
    if settings.provider == "gemini":
        options.api_version = "v1beta"
        client = Client(vertexai=False, api_key=settings.api_key or "none", http_options=options)
        model = GoogleModel(settings.name, provider=GoogleProvider(client=client))
        return Connection(model, GoogleModelSettings(), http.aclose)
    account = Account(settings)
    client = Client(
        vertexai=True,
        api_key=settings.api_key,
        credentials=account.credentials,
        project=account.project,
        location=account.region if account.project else None,
        http_options=options,
    )
    model = GoogleModel(settings.name, provider=GoogleCloudProvider(client=client))
    return Connection(model, GoogleModelSettings(), http.aclose, account.log_in if account.credentials else None)
