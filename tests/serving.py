"""Runs the app as users do, in a process of its own."""

import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def running_app(profile, port):
    """Yields the URL, and ends the app without warning, as a crash would."""
    command = [sys.executable, Path(__file__).parents[1] / "app.py", "--profile", profile.source, "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert any("is running at" in line for line in process.stdout)
            yield f"http://127.0.0.1:{port}/"
        finally:
            process.kill()
