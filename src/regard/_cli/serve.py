"""The `serve` subcommand."""

import argparse
import os

from regard._cli.arguments import add_model_flags, parse_positive_integer
from regard._core.errors import require_extra
from regard._server.limits import MEGABYTE, Limits


def add_serve_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--host",
        metavar="H",
        default="127.0.0.1",
        help="the address to listen on (default: %(default)s, reachable from this machine only)",
    )
    parser.add_argument(
        "--port",
        metavar="N",
        type=_parse_port,
        default=8000,
        help="the port to listen on, or 0 for any free port (default: %(default)s)",
    )
    add_model_flags(parser)
    limit_group = parser.add_argument_group("limits")
    for flag, default, quantity in (
        ("--max-body-mb", Limits.max_body_bytes // MEGABYTE, "size of a request body, in MB"),
        ("--max-documents", Limits.max_documents, "number of documents in a request"),
        (
            "--max-queue",
            Limits.max_queue_size,
            "number of waiting or running requests, counted separately for small and large ones",
        ),
        ("--max-upload-mb", Limits.max_upload_bytes // MEGABYTE, "size of an uploaded file, in MB"),
    ):
        limit_group.add_argument(
            flag,
            metavar="N",
            type=parse_positive_integer,
            default=default,
            help=f"the maximum {quantity} (default: {default})",
        )


def run_serve(arguments: argparse.Namespace) -> None:
    """Serve the HTTP API and a web page.

      POST /v1/predict   {"documents": [{"text": "...", "targets": ["price", [4, 9]]}]}
      POST /v1/extract   the same body, with optional "topics"; returns opinions
      POST /language/..., /text/analytics/...   Azure's sentiment API, for Azure's clients
      GET  /             a web page for trying texts and analyzing spreadsheets
      GET  /health, /metrics, /openapi.json

    If the environment variable REGARD_API_KEY is set, clients must send its value in the header
    "Authorization: Bearer KEY". If it is unset and --host is not a loopback address, the server
    generates a key and prints it.
    """
    require_extra("serve", "regard serve", "fastapi", "httptools", "prometheus_client", "uvicorn")
    from regard._server.app import create_app, open_listener, run_server
    from regard._server.auth import API_KEY_VARIABLE, parse_api_key, resolve_api_key
    from regard._server.shared_pool import load_shared_model

    api_key = parse_api_key(os.environ.get(API_KEY_VARIABLE))
    limits = Limits(
        max_body_bytes=arguments.max_body_mb * MEGABYTE,
        max_documents=arguments.max_documents,
        max_queue_size=arguments.max_queue,
        max_upload_bytes=arguments.max_upload_mb * MEGABYTE,
    )
    model, thread_count = load_shared_model(arguments.model, arguments.threads, arguments.device)
    with open_listener(arguments.host, arguments.port) as listener:
        api_key = resolve_api_key(api_key, bound_address=listener.getsockname()[0])
        run_server(create_app(model, thread_count, limits, api_key), listener)


def _parse_port(value: str) -> int:
    if not value.isdecimal() or int(value) > 65535:
        raise argparse.ArgumentTypeError(f"{value!r} is not a port from 0 to 65535")
    return int(value)
