"""The parts of dev/test that run a quick set of suites on other Sparks and Javas."""

from dataclasses import dataclass
from functools import cache, partial

from firesteel_dev import suites
from firesteel_dev.commands.checks import Check
from firesteel_dev.toolchain import conda, jar, maven

QUICK_SET = (
    "queries.SqlCases",
    "queries.Tpch",
    "reflection.Linkage",
    "rules.Explanation",
    "sources.Orc",
    "sinks.Writes",
    "expressions.Transformers",
    "cache.Cache",
    "streams.Streams",
    "generated.GeneratedStreams",
    "faults.Retries",
)


@dataclass(frozen=True)
class Runtime:
    build: str
    spark: str
    java: int


# For each jar, the oldest patch release of its line, on the oldest or the newest Java that it has.
OLDEST = (
    Runtime("3.5", "3.5.0", 11),
    Runtime("3.5_2.13", "3.5.0", 11),
    Runtime("4.0", "4.0.0", 21),
    Runtime("4.1", "4.1.0", 21),
    Runtime("4.2", "4.2.0", 21),
    Runtime("4.3", "4.3.0", 21),
)


def quick_set(build: str) -> None:
    """On the Spark that the build is compiled against."""
    maven.run(f"The quick set on Spark {build}", "test", *_options(build))


def checks(builds: list[str]) -> list[Check]:
    return [
        Check(f"oldest runtime of {runtime.build}", partial(_on, runtime), [runtime.build])
        for runtime in OLDEST
        if runtime.build in builds
    ]


@cache
def compile_tests(build: str) -> None:
    maven.run(f"Compiling for Spark {build}", "-q", "test-compile", *jar.maven_options(build))


def _on(runtime: Runtime) -> None:
    """The classes are those of the jar, and are not compiled again for this runtime."""
    compile_tests(runtime.build)
    maven.run(
        f"The jar for {runtime.build} on Spark {runtime.spark}, Java {runtime.java}",
        "scalatest:test",
        *_options(runtime.build),
        f"-Dspark.version={runtime.spark}",
        f"-Djvm={conda.java_home(runtime.java) / 'bin' / 'java'}",
    )


def _options(build: str) -> list[str]:
    return [
        *jar.maven_options(build),
        "-Dsuites=" + ",".join(f"io.firesteel.{name}Suite" for name in QUICK_SET),
        f"-Dfiresteel.sparkTests={suites.spark_test_jar()}",
        f"-Dfiresteel.tpch={suites.TPCH.data(0.01)}",
    ]
