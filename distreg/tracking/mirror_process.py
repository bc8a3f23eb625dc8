"""The process that writes to MLflow. `Mirror` starts it, and sends it a byte for each request.

Its answer goes to standard output as JSON. `Mirror` copies its standard error to the log.
"""

import json
import logging
import os
import signal
import sys
import time
from pathlib import Path
from threading import Event, Thread

from distreg.errors import DistregError
from distreg.imports import lasting_imports
from distreg.tracking.mirror import FINISH, SECONDS_TO_STOP, explain
from distreg.tracking.settings import load_tracking

logger = logging.getLogger("distreg.tracking.mirror_process")  # `__name__` is "__main__" here


class _Requests:
    """The driver's requests. `stop` is set when the driver closes the pipe, or dies."""

    def __init__(self, pipe: int) -> None:
        self.pending, self.ending, self.stop = Event(), Event(), Event()
        Thread(target=self._listen, args=[pipe], daemon=True).start()

    def next_is_refresh(self) -> bool:
        """Wait for a request. All those made since the last call count as one."""
        if not self.ending.is_set():
            self.pending.wait()
            self.pending.clear()
        return not self.ending.is_set()

    def _listen(self, pipe: int) -> None:
        # Reading without pause keeps the pipe empty, so the driver never waits to write.
        while received := os.read(pipe, 4096):
            if FINISH in received:
                self.ending.set()
            self.pending.set()
        for event in (self.stop, self.ending, self.pending):
            event.set()
        time.sleep(SECONDS_TO_STOP)
        os._exit(1)


def _mirror(out: Path, requests: _Requests) -> list[str]:
    with lasting_imports():
        from distreg.analysis.collect import collect
        from distreg.store.store import WatchedStore
        from distreg.tracking.sync import Sync
        from distreg.tracking.writer import Stopped

    requests.pending.wait()
    sync = Sync(out, load_tracking(None, out), requests.stop)
    store, failures = WatchedStore(out), set()
    try:
        while requests.next_is_refresh():
            start = time.process_time()
            try:
                results, _ = collect(store)
                reading = time.process_time() - start
                sync.update(results, last=False)
            except Stopped:
                break
            except Exception as error:  # the last update will catch up, or report it
                if explain(error) not in failures:
                    logger.warning("An update of MLflow failed during the run", exc_info=True)
                failures.add(explain(error))
            else:
                # Each update collects all results again, so a pause lets requests gather.
                requests.ending.wait(min(4 * reading, 30))
        if requests.stop.is_set():
            return []
        results, _ = collect(store)
        try:
            return sync.update(results, last=True)
        except (DistregError, Stopped):
            raise
        except Exception:
            # MLflow does not repeat a request that may have created a run. A whole update can be.
            logger.warning("The last update of MLflow failed and is repeated", exc_info=True)
        return sync.update(results, last=True)
    finally:
        if requests.stop.is_set():
            sync.mark_killed()


def main(out: Path) -> None:
    # Schedulers and terminals signal every process of a job. This one waits for the driver's word.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.SIG_IGN)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    # Keep both pipes from libraries. They print, and on Windows one that loads while standard
    # input is being read can hang.
    from_driver, to_driver = os.dup(0), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    try:
        answer = {"lines": _mirror(out, _Requests(from_driver))}
    except Exception as error:
        logger.exception("MLflow is not up to date")
        answer = {"error": [explain(error)]}
    os.write(to_driver, json.dumps(answer).encode())
    os._exit(0)  # the driver is waiting, and tearing MLflow down takes a while


if __name__ == "__main__":
    main(Path(sys.argv[1]))
