"""Running the checks of dev/test and dev/lint, some of them side by side."""

import threading
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from firesteel_dev.console import DevError, say


@dataclass(frozen=True)
class Check:
    name: str
    run: Callable[[], object]
    # The builds that it may compile or package. No other check uses them meanwhile.
    builds: Collection[str] = ()


def run(checks: Iterable[Check], at_once: int) -> None:
    """Goes on after a failure, so that one run shows everything there is to mend."""
    queue = _Queue(checks)
    with ThreadPoolExecutor(at_once) as pool:
        workers = [pool.submit(_failures, queue) for _ in range(at_once)]
    if failed := [failure for worker in workers for failure in worker.result()]:
        raise DevError("\n       ".join(failed))
    say("All passed.")


class _Queue:
    def __init__(self, checks: Iterable[Check]) -> None:
        self._waiting = list(checks)
        self._builds_in_use: set[str] = set()
        self._changed = threading.Condition()

    def take(self) -> Check | None:
        """Waits for the first check whose builds are free. Returns `None` when none is left."""
        with self._changed:
            while self._waiting:
                for check in self._waiting:
                    if self._builds_in_use.isdisjoint(check.builds):
                        self._waiting.remove(check)
                        self._builds_in_use.update(check.builds)
                        return check
                self._changed.wait()
            return None

    def finish(self, check: Check) -> None:
        with self._changed:
            self._builds_in_use.difference_update(check.builds)
            self._changed.notify_all()


def _failures(queue: _Queue) -> list[str]:
    failed = []
    while check := queue.take():
        try:
            check.run()
        except DevError as error:
            failed.append(str(error))
        finally:
            queue.finish(check)
    return failed
