import os
from collections.abc import Iterator
from pathlib import Path

import pytest

from firesteel_dev import jar, launch
from firesteel_dev.cargo import claim_target
from firesteel_dev.launch import Launch

pytest.register_assert_rewrite("oracle")

from oracle import Oracle, SharedSession  # noqa: E402

# The tests' JVMs live for seconds, and the optimising compiler would take half of that time.
os.environ["JDK_JAVA_OPTIONS"] = (
    "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m -XX:+UseSerialGC"
)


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
