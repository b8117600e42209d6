"""Progress and errors go to stderr, so that stdout holds only a command's results."""

import shlex
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

HEARTBEAT_SECONDS = 30


class DevError(Exception):
    """A failure that the user can act on, shown without a stack trace."""


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@contextmanager
def heartbeat(title: str) -> Iterator[None]:
    """Prints a line now and then, to show that silent work is still going."""
    began = time.monotonic()
    done = threading.Event()

    def beat() -> None:
        while not done.wait(HEARTBEAT_SECONDS):
            say(f"    ... {title} ({time.monotonic() - began:.0f} s)")

    threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        done.set()


@contextmanager
def step(title: str) -> Iterator[None]:
    say(f"==> {title}")
    began = time.monotonic()
    with heartbeat(title):
        yield
    if (seconds := time.monotonic() - began) > HEARTBEAT_SECONDS:
        say(f"<== {title} took {seconds:.0f} s")


def run(
    title: str, command: Sequence[str | Path], cwd: Path, env: Mapping[str, str] | None = None
) -> None:
    words = [str(word) for word in command]
    with step(title):
        status = subprocess.run(words, cwd=cwd, env=env, stdout=sys.stderr, check=False).returncode
    if status != 0:
        raise DevError(f"{title} failed with status {status}: {shlex.join(words)}")


def run_command(main: Callable[[], None]) -> NoReturn:
    try:
        main()
    except (DevError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        say("interrupted")
        sys.exit(130)
    sys.exit(0)
