"""Microsoft Entra ID, in place of an Azure OpenAI resource's key."""

from collections.abc import Callable

from azure.identity import DefaultAzureCredential, get_bearer_token_provider

from adapters.redaction import register_secret

_SCOPE = "https://cognitiveservices.azure.com/.default"


def entra_login(headers: dict[str, str], slot: str) -> Callable[[], None]:
    """A function that keeps a current token in `headers`."""
    current_token = get_bearer_token_provider(DefaultAzureCredential(), _SCOPE)

    def log_in() -> None:
        token = current_token()
        register_secret(token, replaces=slot)
        headers["Authorization"] = f"Bearer {token}"

    return log_in
