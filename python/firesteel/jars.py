"""The jars inside this package."""

from pathlib import Path

FOLDER = Path(__file__).parent / "lib"


class UnsupportedSparkError(RuntimeError):
    """The package has no jar for a version of Spark, or PySpark is not installed."""


def jar(spark_version: str | None = None) -> Path:
    """The jar for a version such as `4.1.4`, by default that of the installed PySpark."""
    version = spark_version or _installed_version()
    jars = {
        path.name.removeprefix("firesteel-spark").partition("_")[0]: path
        for path in sorted(FOLDER.glob("*.jar"))
    }
    try:
        return jars[".".join(version.split(".")[:2])]
    except KeyError:
        raise UnsupportedSparkError(
            f"Firesteel has no jar for Spark {version}, only for {', '.join(jars) or 'none'}"
        ) from None


def _installed_version() -> str:
    try:
        from pyspark.version import __version__
    except ImportError as error:
        raise UnsupportedSparkError(f"{error}; run `pip install pyspark`") from error
    return str(__version__)
