"""Worker processes end with the process that started them, and a dead one is a plain error."""

import os
import signal
import subprocess
import sys
import time

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

SCRIPT = """
import os, time
from tm.recordings.workers import map_in_workers

def work(_):
    os.write(1, b"%d\\n" % os.getpid())
    time.sleep(60)

try:
    list(map_in_workers(work, range(4), 2))
except ChildProcessError as error:
    print(error)
"""


def is_running(pid):
    try:
        with open(f"/proc/{pid}/stat") as file:
            return file.read().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


@pytest.mark.parametrize(
    ("victim", "how"), [("parent", "SIGTERM"), ("parent", "SIGKILL"), ("worker", "SIGKILL")]
)
def test_no_worker_is_left(victim, how):
    command = [sys.executable, "-c", SCRIPT]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as parent:
        workers = [int(parent.stdout.readline()) for _ in range(2)]
        os.kill(parent.pid if victim == "parent" else workers[0], getattr(signal, how))
        deadline = time.monotonic() + 20
        while any(map(is_running, workers)) and time.monotonic() < deadline:
            time.sleep(0.05)
        assert not any(map(is_running, workers))
        assert ("A worker process was killed" in parent.stdout.read()) == (victim == "worker")
