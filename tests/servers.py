"""Real PostgreSQL, Redis and carecast processes on loopback, started and stopped by the tests."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import uuid
from contextlib import suppress
from pathlib import Path

import psycopg

from tests.support import CARECAST, eventually, free_port, program


class Process:
    """A process group of our own, with its output in `log`."""

    def __init__(self, command, log, *, port=None, env=None, **options):
        self.command, self.log, self.port = [str(part) for part in command], Path(log), port
        self.env = {**os.environ, **{name: str(value) for name, value in (env or {}).items()}}
        self.options, self.process = options, None

    def start(self, wait=True):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.command,
                stdout=log,
                stderr=log,
                env=self.env,
                start_new_session=True,
                **self.options,
            )
        if wait and self.port:
            eventually(self.answers)
        return self

    def answers(self):
        assert self.process.poll() is None, self.log.read_text()
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port), timeout=1):
            return True
        return False

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        try:
            return self.process.wait(60)
        finally:
            self.kill()

    def kill(self):
        if self.process is not None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()


class Redis(Process):
    def __init__(self, folder):
        port = free_port()
        options = ["--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", folder]
        super().__init__([program("redis-server"), *options], folder / "redis.log", port=port)
        self.url = f"redis://127.0.0.1:{port}/0"


class Postgres(Process):
    def __init__(self, durable=False):
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
        self.bin = Path(program("initdb", *debian)).resolve().parent
        # Not under pytest's folder: the server refuses to run as root, and must reach its files.
        self.folder, port = Path(tempfile.mkdtemp(prefix="carecast-postgres-")), free_port()
        account = {"user": "nobody", "cwd": self.folder} if os.geteuid() == 0 else {}
        if account:
            shutil.chown(self.folder, "nobody")
        data = self.folder / "data"
        initdb = [self.bin / "initdb", data, "-U", "carecast", "-A", "trust", "-E", "UTF8", "-N"]
        subprocess.run(initdb, check=True, capture_output=True, **account)
        command = [self.bin / "postgres", "-D", data, "-h", "127.0.0.1", "-p", port, "-k", ""]
        super().__init__(
            command + ([] if durable else ["-F"]), self.folder / "log", port=port, **account
        )

    def url(self, database="postgres"):
        return f"postgresql://carecast@127.0.0.1:{self.port}/{database}"

    def answers(self):
        assert self.process.poll() is None, self.log.read_text()
        with suppress(psycopg.OperationalError), psycopg.connect(self.url()):
            return True
        return False

    def new_database(self, name=None):
        name = name or f"test_{uuid.uuid4().hex}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def crash(self):
        """Stop at once, with no checkpoint: the next start must recover."""
        self.stop(signal.SIGQUIT)

    def __exit__(self, *_):
        self.crash()
        shutil.rmtree(self.folder)


class Api(Process):
    """`carecast serve`."""

    def __init__(self, log, env):
        port = free_port()
        super().__init__([CARECAST, "serve", "--port", port], log, port=port, env=env)
        self.url = f"http://127.0.0.1:{port}"


class Worker(Process):
    """`carecast worker`."""

    def __init__(self, log, env, concurrency=1):
        super().__init__([CARECAST, "worker", "--concurrency", concurrency], log, env=env)
        self.starts = 0

    def start(self, wait=True):
        self.starts = self.log.read_text().count("worker ready") if self.log.exists() else 0
        super().start()
        if wait:
            eventually(self.answers)
        return self

    def answers(self):
        assert self.process.poll() is None, self.log.read_text()
        return self.log.read_text().count("worker ready") > self.starts
