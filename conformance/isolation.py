"""Runs checks in child processes, so that a driver's crash or hang costs one check."""

import multiprocessing
import queue
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection
from typing import TypeVar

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


def run_isolated(
    checks: Mapping[Key, Check], jobs: int, timeout: float
) -> Iterator[tuple[Key, Outcome]]:
    """Yield each picklable check's outcome as it ends."""
    workers = [Worker() for _ in range(jobs)]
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

    def __init__(self) -> None:
        self.started = False
        self._closed = False

    def run(self, check: Check, timeout: float) -> Outcome:
        if self._closed:
            return Outcome("crash", "interrupted")
        if not self.started:
            context = multiprocessing.get_context("spawn")  # drivers do not survive a fork
            self._pipe, far_end = context.Pipe()
            self._process = context.Process(target=_serve, args=(far_end,), daemon=True)
            self._process.start()
            far_end.close()
            self.started = True
        start = time.monotonic()
        try:
            self._pipe.send(check)
            answered = self._pipe.poll(timeout)
            outcome = self._pipe.recv() if answered else Outcome("timeout", f"over {timeout:g} s")
        except (EOFError, ConnectionError):
            self._process.join(5)
            outcome = Outcome("crash", f"exit status {self._process.exitcode}")
        if outcome.failed:
            self._stop()
        return replace(outcome, seconds=round(time.monotonic() - start, 2))

    def _stop(self) -> None:
        if self.started:
            self.started = False
            self._process.kill()
            self._process.join(5)

    def close(self) -> None:
        self._closed = True
        self._stop()


def _serve(pipe: Connection) -> None:
    while True:
        try:
            check = pipe.recv()
        except (EOFError, KeyboardInterrupt):
            return
        try:
            outcome = check()
        except Exception as error:  # noqa: BLE001 - whatever a check raises is its verdict
            outcome = Outcome("fail", f"{type(error).__name__}: {error}")
        pipe.send(outcome)
