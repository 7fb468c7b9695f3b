"""Command: demo."""

import logging
import os
import shlex
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from carecast.cli.progress import finish_jobs, progress_bar, say
from carecast.cli.store import DEMO, load_paths
from carecast_demo import DEFAULT_PATIENTS

if TYPE_CHECKING:
    from carecast_workers.service import Service
    from carecast_workers.settings import Settings

app = typer.Typer()
# More than a trust would flag, so that a small one has a worklist to show.
_SHARE = 0.2


@app.command()
def demo(
    serve: Annotated[bool, typer.Option(help="Serve the pages afterwards.")] = True,
    out: Annotated[
        Path, typer.Option(file_okay=False, help="The folder for the run and its report.")
    ] = Path("carecast-demo"),
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 0,
    patients: Annotated[int, typer.Option(min=1)] = DEFAULT_PATIENTS,
) -> None:
    """Go from nothing to a report and alerts on a synthetic trust, then serve them."""
    say("Everything in this demo is synthetic: no real person is in it.")
    from carecast.pages.demo import prepare
    from carecast_store.status import counts
    from carecast_workers.embedded import other_cores
    from carecast_workers.service import Service

    with Service(_own_settings(out)) as service:
        with other_cores(service):
            _load_trust(service, patients)
            _run_and_deploy(service, out)
            sign_in = prepare(service)
            finish_jobs(service, "Scoring, raising alerts")
        with service.database.read() as connection:
            totals = counts(connection)
        print(f"{totals['scores']:,} scores and {totals['alerts']:,} alerts, on synthetic data.")
        print(f"Report: {out / 'report.html'}")
        print(f"Store:  CARECAST_HOME={service.settings.home}", flush=True)
        if serve:
            _serve(service, port, sign_in)


def _own_settings(out: Path) -> "Settings":
    """No setting of a real service reaches the demo: not its database, queue or webhook."""
    from carecast_store.errors import InputError
    from carecast_workers.settings import Settings

    configured = Settings()
    named = "home" in configured.model_fields_set and configured.database_url is None
    for home in (*([configured.home] if named else []), out / "store"):
        settings = Settings.model_construct(home=home)
        if _make_way(settings):
            return settings
    raise InputError(f"{out / 'store'} holds records that are not the demo's: choose another --out")


def _make_way(settings: "Settings") -> bool:
    """True if the folder has no store, or had only an earlier demo's, now removed."""
    from carecast_store import batches
    from carecast_store.database import SQLITE_FILE

    if not (settings.home / SQLITE_FILE).exists():
        return True
    database = settings.database()
    database.migrate()
    with database.read() as connection:
        demo_only = batches.submitters(connection) == {DEMO}
    database.close()
    if demo_only:
        for ending in ("-wal", "-shm", ""):
            (settings.home / f"{SQLITE_FILE}{ending}").unlink(missing_ok=True)
    return demo_only


def _load_trust(service: "Service", patients: int) -> None:
    from carecast_demo.trust import write_trust
    from carecast_store.reading import ReadOptions

    with tempfile.TemporaryDirectory(prefix="carecast-") as folder:
        with progress_bar("Simulating patients", patients) as show:
            write_trust(folder, patients, progress=show)
        load_paths(service, [Path(folder)], ReadOptions(), DEMO)


def _run_and_deploy(service: "Service", out: Path) -> None:
    from carecast.studies import run_in
    from carecast_workers.deploying import FailedValidationError, deploy
    from carecast_workers.studies import Choices

    with progress_bar("Running the high-cost study"):
        result = run_in(service, "high-cost", Choices(), out)
    print(result.summary(), end="\n\n")
    try:
        live = deploy(service, result.files, "demo-admin", share=_SHARE)
    except FailedValidationError as refusal:
        say(refusal)
        live = deploy(service, result.files, "demo-admin", share=_SHARE, reason="A demonstration.")
    print(f"Deployed {live.summary()}")


def _serve(service: "Service", port: int, sign_in: str) -> None:
    import webbrowser

    from carecast.web import server
    from carecast.web.settings import WebSettings
    from carecast_workers import logs

    def announce(url: str) -> None:
        home = shlex.quote(str(service.settings.home.resolve()))
        print(
            f"\nSign in: {url}{sign_in}\nThat link works once. For another:\n"
            f"  CARECAST_HOME={home} CARECAST_PUBLIC_URL={url} carecast user link demo-clinician\n"
            "Press Ctrl+C to stop.",
            flush=True,
        )
        if sys.stdout.isatty() and (os.environ.get("DISPLAY") or sys.platform != "linux"):
            webbrowser.open(f"{url}{sign_in}")

    logs.configure(logging.WARNING)
    settings = WebSettings.model_construct(session_idle_minutes=720)
    server.serve(service, port=port, settings=settings, demo=True, on_listening=announce)
