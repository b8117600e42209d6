"""How each engine is started. All get the same 12 GB, cores and SQL settings."""

from collections.abc import Callable
from dataclasses import dataclass

from firesteel_dev.spark import launch
from firesteel_dev.spark.launch import Launch
from firesteel_dev.spark.plans import NATIVE_PREFIX
from firesteel_dev.toolchain import jar, maven

COMET_ARTIFACT = "org.apache.datafusion:comet-spark-spark4.1_2.13:1.2.0"

SHARED_SETTINGS = {"spark.sql.shuffle.partitions": "8", "spark.sql.adaptive.enabled": "true"}
NATIVE_MEMORY = {
    "spark.driver.memory": "4g",
    "spark.memory.offHeap.enabled": "true",
    "spark.memory.offHeap.size": "8g",
}


@dataclass(frozen=True)
class Engine:
    name: str
    launch: Callable[[str], Launch]
    # The prefix of its plan nodes' names, by which the runner checks that it was really used.
    node_prefix: str = ""


def _spark(master: str) -> Launch:
    return Launch(master, settings=SHARED_SETTINGS | {"spark.driver.memory": "12g"})


def _firesteel(master: str) -> Launch:
    return launch.firesteel(jar.existing(), master).with_settings(SHARED_SETTINGS | NATIVE_MEMORY)


def _comet(master: str) -> Launch:
    comet = maven.fetch(COMET_ARTIFACT)
    settings = {
        # From Comet's installation guide.
        "spark.driver.extraClassPath": str(comet),
        "spark.executor.extraClassPath": str(comet),
        "spark.plugins": "org.apache.spark.CometPlugin",
        "spark.shuffle.manager": "org.apache.spark.sql.comet.execution.shuffle.CometShuffleManager",
        # From its tuning guide. The default size limit grows with the number of partitions, and
        # with 8 would leave every large join to sort-merge; 0 lifts it.
        "spark.comet.exec.forceShuffledHashJoin": "true",
        "spark.comet.exec.forceShuffledHashJoin.maxBuildSize": "0",
    }
    return Launch(master, comet, SHARED_SETTINGS | NATIVE_MEMORY | settings, "spark.comet.enabled")


SPARK = Engine("spark", _spark)
FIRESTEEL = Engine("firesteel", _firesteel, NATIVE_PREFIX)
COMET = Engine("comet", _comet, "Comet")
# Spark comes first, as the others are checked against its answers while they run.
ENGINES = {engine.name: engine for engine in (SPARK, FIRESTEEL, COMET)}
DUCKDB = "duckdb"
NAMES = [*ENGINES, DUCKDB]
