"""Commands: serve."""

import logging
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def serve(
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8000,
    host: Annotated[str, typer.Option(help="0.0.0.0 lets other machines in.")] = "127.0.0.1",
) -> None:
    """Serve the API and the pages. Without CARECAST_REDIS_URL, run the jobs too."""
    from carecast.web import server
    from carecast_workers import logs
    from carecast_workers.service import Service

    def announce(url: str) -> None:
        logging.getLogger(__name__).info("serving", extra={"fields": {"url": url}})

    logs.configure()
    with Service() as service:
        server.serve(service, host, port, on_listening=announce)
