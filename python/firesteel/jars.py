"""The jar for a version of Spark: the user's own, or else one inside this package."""

import os
import zipfile
from pathlib import Path

FOLDER = Path(__file__).parent / "lib"
OWN_JAR = "FIRESTEEL_JAR"
BUILD_PROPERTIES = "io/firesteel/build.properties"


class UnsupportedSparkError(RuntimeError):
    """There is no jar for a version of Spark, or PySpark is not installed."""


def jar(spark_version: str | None = None) -> Path:
    """The jar for a version such as `4.1.4`, by default that of the installed PySpark."""
    version = spark_version or _installed_version()
    if own := os.environ.get(OWN_JAR):
        return checked(own, version)
    jars = {
        path.name.removeprefix("firesteel-spark").partition("_")[0]: path
        for path in sorted(FOLDER.glob("*.jar"))
    }
    try:
        return jars[_line(version)]
    except KeyError:
        raise UnsupportedSparkError(
            f"Firesteel has no jar for Spark {version}, only for {', '.join(jars) or 'none'}; "
            f"set {OWN_JAR} to a jar that you have"
        ) from None


def checked(own: str | os.PathLike[str], spark_version: str | None = None) -> Path:
    """The user's own jar, if it was built for that version of Spark."""
    path = Path(own).expanduser().absolute()
    version, built = spark_version or _installed_version(), spark_line(path)
    if built != _line(version):
        raise UnsupportedSparkError(f"{path} is for Spark {built}, but this is Spark {version}")
    return path


def spark_line(path: Path) -> str:
    """The Spark version that a jar was built for, read from its contents and not its name."""
    try:
        with zipfile.ZipFile(path) as archive:
            lines = archive.read(BUILD_PROPERTIES).decode().splitlines()
    except (OSError, KeyError, zipfile.BadZipFile) as error:
        raise UnsupportedSparkError(f"{path} is not a jar of Firesteel's: {error}") from error
    return next(line.removeprefix("spark=") for line in lines if line.startswith("spark="))


def _line(version: str) -> str:
    return ".".join(version.split(".")[:2])


def _installed_version() -> str:
    try:
        from pyspark.version import __version__
    except ImportError as error:
        raise UnsupportedSparkError(f"{error}; run `pip install pyspark`") from error
    return str(__version__)
