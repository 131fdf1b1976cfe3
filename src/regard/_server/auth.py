"""Authentication with an API key, which is optional only on a loopback address."""

import ipaddress
import secrets
from collections.abc import Awaitable, Callable
from typing import Annotated

from fastapi import Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from regard._core.console import log
from regard._core.errors import InputError
from regard._server.limits import HTTPError

API_KEY_VARIABLE = "REGARD_API_KEY"

_AZURE_HEADER = "Ocp-Apim-Subscription-Key"
_BEARER = HTTPBearer(auto_error=False, scheme_name="key")


def parse_api_key(value: str | None) -> str | None:
    """Return the API key in `value`, the environment variable, or None if it is unset.

    Raises:
        InputError: If the key is not printable ASCII or is empty. An empty value usually means
            that a secret was not injected, so it must not disable authentication.
    """
    if value is None:
        return None
    api_key = value.strip()
    if not (api_key and api_key.isascii() and api_key.isprintable()):
        raise InputError(
            f"{API_KEY_VARIABLE} is empty, or has characters that an HTTP header cannot carry. "
            "Set it to letters, digits and punctuation, or unset it."
        )
    return api_key


def resolve_api_key(configured_key: str | None, *, bound_address: str) -> str | None:
    """Return `configured_key`, or generate and log a key if `bound_address` is not loopback."""
    if configured_key is not None or ipaddress.ip_address(bound_address).is_loopback:
        return configured_key
    api_key = secrets.token_hex(24)
    log.warning(
        "Other machines can reach this server, so it requires an API key. Set %s to keep one "
        "across restarts. Generated key: %s",
        API_KEY_VARIABLE,
        api_key,
    )
    return api_key


def require_api_key(api_key: str) -> Callable[..., Awaitable[None]]:
    """Create a FastAPI dependency that rejects requests without `api_key` as a bearer token."""

    async def check_api_key(
        authorization: Annotated[HTTPAuthorizationCredentials | None, Depends(_BEARER)],
    ) -> None:
        if authorization is None or not _compare_keys(authorization.credentials, api_key):
            raise HTTPError(
                401,
                'The API key is missing or wrong. Send it as "Authorization: Bearer KEY".',
                {"WWW-Authenticate": "Bearer"},
            )

    return check_api_key


def require_azure_api_key(api_key: str) -> Callable[..., Awaitable[None]]:
    """Create a dependency that accepts `api_key` in Azure's header or as a bearer token."""

    async def check_api_key(request: Request) -> None:
        bearer = await _BEARER(request)
        received_key = request.headers.get(_AZURE_HEADER, bearer.credentials if bearer else "")
        if not _compare_keys(received_key, api_key):
            raise HTTPError(401, f'The API key is missing or wrong. Send it as "{_AZURE_HEADER}".')

    return check_api_key


def _compare_keys(received_key: str, api_key: str) -> bool:
    return secrets.compare_digest(received_key.encode(), api_key.encode())
