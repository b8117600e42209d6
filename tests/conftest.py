import os
import random
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import pytest

from firesteel_dev.spark import launch
from firesteel_dev.spark.launch import Launch
from firesteel_dev.toolchain import jar
from firesteel_dev.toolchain.cargo import claim_target

pytest.register_assert_rewrite("oracle")

from oracle import Oracle, SharedSession  # noqa: E402

# The tests' JVMs live for seconds, and the optimising compiler would take half of that time.
os.environ["JDK_JAVA_OPTIONS"] = (
    "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m -XX:+UseSerialGC"
)


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    """Keeps `count` random cases of a test marked `sampled(count)`. Long runs and -k keep all."""
    if os.environ.get("FIRESTEEL_LONG") or config.option.keyword:
        return
    cases = defaultdict(list)
    for item in items:
        if mark := item.get_closest_marker("sampled"):
            cases[item.nodeid.partition("[")[0], mark.args[0]].append(item)
    seed = os.environ.get("FIRESTEEL_SEED", "1")
    left_out = set()
    for (name, size), each in cases.items():
        left_out.update(random.Random(f"{seed} {name}").sample(each, max(len(each) - size, 0)))
    config.hook.pytest_deselected(items=list(left_out))
    items[:] = [item for item in items if item not in left_out]


@pytest.fixture(scope="session")
def built_jar() -> Path:
    return jar.existing()


@pytest.fixture(scope="session")
def plugins_folder() -> Path:
    with claim_target() as cargo:
        return cargo.build_test_plugins()


@pytest.fixture(scope="session")
def spark() -> Iterator[SharedSession]:
    """Spark with no trace of Firesteel."""
    yield from SharedSession(Launch(), "test-spark").lifetime()


@pytest.fixture(scope="session")
def oracle(spark: SharedSession) -> Oracle:
    return Oracle(spark)


@pytest.fixture(scope="session")
def firesteel(built_jar: Path) -> Iterator[SharedSession]:
    yield from SharedSession(launch.firesteel(built_jar), "test-firesteel").lifetime()
