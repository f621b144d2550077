"""Runs the app as users do, in a process of its own."""

import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def started_app(profile, port, script=Path(__file__).parents[1] / "app.py"):
    """Yields the process, and ends it without warning, as a crash would."""
    command = [sys.executable, script, "--profile", profile.source, "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        try:
            said = [next(process.stdout, "")]
            while "is running at" not in said[-1]:
                assert said[-1], "".join(said)
                said.append(next(process.stdout, ""))
            yield process
        finally:
            process.kill()


@contextmanager
def running_app(profile, port):
    """Yields the URL."""
    with started_app(profile, port) as process:
        echo = threading.Thread(target=sys.stderr.writelines, args=[process.stdout], daemon=True)
        echo.start()
        try:
            yield f"http://127.0.0.1:{port}/"
        finally:
            process.kill()
            echo.join()
