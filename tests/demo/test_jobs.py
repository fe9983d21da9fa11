import subprocess
import sys
import threading
import time

import pytest

from demo.jobs import heartbeats


def test_closing_the_handler_stops_its_work():
    ended = threading.Event()

    def work(should_stop):
        while not should_stop():
            time.sleep(0.01)
        ended.set()

    beats = heartbeats(work)
    next(beats)
    assert not ended.is_set()
    beats.close()
    assert ended.wait(60)


def test_an_error_in_the_work_reaches_the_handler():
    with pytest.raises(ZeroDivisionError):
        list(heartbeats(lambda _should_stop: 1 / 0))


def test_the_page_is_built_without_torch():
    code = "import sys, demo.page; demo.page.build_page(); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
