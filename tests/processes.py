"""Two real processes that find each other on loopback."""

import os
import socket
import subprocess
import sys


def run_together(*arguments, cwd=None):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    shared = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port), "OMP_NUM_THREADS": "1"}
    shared |= {"WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2"}
    shared["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    command = [sys.executable, *map(str, arguments)]
    processes = [
        subprocess.Popen(command, cwd=cwd, env=os.environ | shared | {"RANK": r, "LOCAL_RANK": r})
        for r in "01"
    ]
    try:
        assert [process.wait(300) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()
