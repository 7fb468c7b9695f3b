"""Commands that run and tend jobs: worker, and jobs ping, dead and retry."""

import logging
import signal
import threading
from typing import Annotated

import typer

from carecast_workers.process import usable_cores

app = typer.Typer()
jobs = typer.Typer(help="Check on workers; list and retry dead jobs.", no_args_is_help=True)
app.add_typer(jobs, name="jobs")


@app.command()
def worker(
    concurrency: Annotated[
        int | None,
        typer.Option(min=1, help="Bulk jobs at once, under Celery.  [default: the cores, up to 8]"),
    ] = None,
) -> None:
    """Run jobs: with Celery if CARECAST_REDIS_URL is set, or else by polling the database."""
    from carecast_workers import celery_worker, embedded, logs
    from carecast_workers.service import Service
    from carecast_workers.settings import Settings

    logs.configure()
    settings = Settings()
    if settings.redis_url:
        url = settings.redis_url.get_secret_value()
        raise typer.Exit(celery_worker.work(settings, url, concurrency or usable_cores()))
    stopping = threading.Event()
    for stop_signal in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop_signal, lambda *_: stopping.set())
    with Service(settings) as service, embedded.running_jobs(service):
        logging.getLogger(__name__).info("worker ready")
        stopping.wait()


@jobs.command()
def ping() -> None:
    """Count this machine's Celery workers that answer. Exits 1 if none does."""
    from carecast_workers.broker import Broker
    from carecast_workers.settings import Settings

    url = Settings().redis_url
    answering = Broker(url.get_secret_value()).workers_here() if url else 0
    print(answering)
    raise typer.Exit(0 if answering else 1)


@jobs.command()
def dead() -> None:
    """List the jobs that failed five times."""
    from carecast_store import ledger
    from carecast_workers.service import Service

    with Service() as service, service.database.read() as connection:
        for job in ledger.dead_jobs(connection):
            print(job["id"], job["kind"], f"batch {job['batch_id'] or '-'}", job["error"], sep="\t")


@jobs.command()
def retry(job_ids: Annotated[list[int], typer.Argument(metavar="ID...")]) -> None:
    """Queue dead jobs again."""
    from carecast_store import ledger
    from carecast_store.errors import InputError
    from carecast_workers.service import Service

    with Service() as service:
        with service.database.write() as connection:
            for job_id in job_ids:
                if not ledger.retry(connection, job_id):
                    raise InputError(f"job {job_id} is not dead: see `carecast jobs dead`")
        service.wake()
