"""Runs checks in child processes, so that a driver's crash or hang costs one check."""

import os
import queue
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, replace
from functools import partial
from multiprocessing import spawn
from typing import TypeVar

from clkiln.toolchain.servers import ENDED, Server

Key = TypeVar("Key")


@dataclass(frozen=True)
class Outcome:
    verdict: str  # pass, skip, fail, crash or timeout
    detail: str = ""
    figures: dict[str, float] | None = None
    seconds: float = 0.0

    @property
    def failed(self) -> bool:
        return self.verdict not in ("pass", "skip")


Check = Callable[[], Outcome]
Start = Callable[[], Server]


def _plain_server() -> Server:
    return Server(os.environ)


def run_isolated(
    checks: Mapping[Key, Check], jobs: int, timeout: float, start: Start = _plain_server
) -> Iterator[tuple[Key, Outcome]]:
    """Yield each picklable check's outcome as it ends."""
    workers = [Worker(start) for _ in range(jobs)]
    idle: queue.SimpleQueue[Worker] = queue.SimpleQueue()
    for worker in workers:
        idle.put(worker)

    def run(check: Check) -> Outcome:
        worker = idle.get()
        try:
            used = worker.started
            outcome = worker.run(check, timeout)
            if used and outcome.verdict in ("fail", "crash"):  # an earlier check may be at fault
                outcome = worker.run(check, timeout)
            return outcome
        finally:
            idle.put(worker)

    pool = ThreadPoolExecutor(jobs)
    try:
        futures = {pool.submit(run, check): key for key, check in checks.items()}
        for future in as_completed(futures):
            yield futures[future], future.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        for worker in workers:
            worker.close()


class Worker:
    """A process that is kept while its checks pass, because opening a device is slow."""

    def __init__(self, start: Start = _plain_server) -> None:
        self._start = start
        self._server: Server | None = None
        self._closed = False

    @property
    def started(self) -> bool:
        return self._server is not None

    def run(self, check: Check, timeout: float) -> Outcome:
        if self._closed:
            return Outcome("crash", "interrupted")
        start, is_new = time.monotonic(), not self.started
        server = self._server = self._server or self._start()
        try:
            if is_new:  # a check may be defined in the main module, which this imports
                settings = spawn.get_preparation_data("checks")
                del settings["authkey"]  # which refuses to be pickled
                server.ask(partial(spawn.prepare, settings), timeout)
            outcome = server.ask(partial(_verdict, check), timeout)
        except TimeoutError:
            outcome = Outcome("timeout", f"over {timeout:g} s")
        except ENDED:
            outcome = Outcome("crash", f"exit status {server.process.wait()}")
        if outcome.failed:
            self._stop()
        return replace(outcome, seconds=round(time.monotonic() - start, 2))

    def _stop(self) -> None:
        server, self._server = self._server, None
        if server:
            server.stop()

    def close(self) -> None:
        self._closed = True
        self._stop()


def _verdict(check: Check) -> Outcome:
    try:
        return check()
    except Exception as error:  # noqa: BLE001 - whatever a check raises is its verdict
        return Outcome("fail", f"{type(error).__name__}: {error}")
