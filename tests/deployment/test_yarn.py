"""TPC-H and a partitioned write on YARN, with default memory and the check of physical memory."""

import json
import subprocess
import sys
from subprocess import PIPE

import pyarrow.dataset as ds
import pytest

from firesteel_dev.files import ROOT, new_log
from firesteel_dev.spark import launch
from firesteel_dev.suites import TPCH
from firesteel_dev.toolchain import maven

JOBS = ROOT / "tests/deployment/jobs"
LIBRARIES = (
    "org.apache.hadoop:hadoop-client-minicluster:3.4.2",
    "org.bouncycastle:bcprov-jdk18on:1.78.1",
    "org.bouncycastle:bcpkix-jdk18on:1.78.1",
    "org.bouncycastle:bcutil-jdk18on:1.78.1",
    "javax.xml.bind:jaxb-api:2.2.11",
    "junit:junit:4.13.2",
)
SPARK_JARS = f"{launch.spark_home()}/jars/*"


@pytest.fixture(scope="module")
def yarn(tmp_path_factory):
    """The folder of its settings, and its log."""
    folder, log = tmp_path_factory.mktemp("yarn"), new_log("test-yarn")
    (folder / "conf").mkdir()
    (folder / "log4j2.properties").write_text(
        "rootLogger.level = info\nrootLogger.appenderRef.out.ref = out\n"
        "appender.out.type = Console\nappender.out.name = out\nappender.out.target = SYSTEM_ERR\n"
    )
    class_path = ":".join(
        [str(folder), SPARK_JARS, *(str(maven.fetch(each)) for each in LIBRARIES)]
    )
    command = ["java", "--add-opens=java.base/java.lang=ALL-UNNAMED", "-cp", class_path]
    command += [JOBS / "MiniYarn.java", folder / "conf/yarn-site.xml"]
    with (
        log.open("w") as errors,
        subprocess.Popen(
            command, cwd=folder, stdin=PIPE, stdout=PIPE, stderr=errors, text=True
        ) as cluster,
    ):
        assert "ready\n" in cluster.stdout, log
        yield folder / "conf", log


@pytest.mark.sampled(0)
@pytest.mark.parametrize("mode", ["client", "cluster"])
def test_no_container_is_killed(yarn, built_jar, tmp_path, mode):
    conf, log = yarn
    tables = TPCH.data(1)
    (tmp_path / "queries.json").write_text(json.dumps(TPCH.queries()))
    settings = {
        "spark.submit.deployMode": mode,
        "spark.yarn.jars": f"local:{SPARK_JARS}",
        "spark.yarn.stagingDir": tmp_path.as_uri(),
        "spark.yarn.maxAppAttempts": "1",
        "spark.task.maxFailures": "1",
        "spark.pyspark.python": sys.executable,
        "spark.yarn.appMasterEnv.SPARK_LOCAL_IP": launch.LOOPBACK,
        "spark.executorEnv.SPARK_LOCAL_IP": launch.LOOPBACK,
    }
    arguments = launch.firesteel(built_jar, "yarn").with_settings(settings).arguments()
    job = [JOBS / "tpch_and_write.py", tmp_path / "queries.json", tables, tmp_path / "out"]
    subprocess.run(
        [launch.spark_home() / "bin/spark-submit", *arguments, *job],
        cwd=tmp_path,
        env=launch.environment() | {"YARN_CONF_DIR": str(conf)},
        timeout=1200,
        check=True,
    )
    rows = (
        ds.dataset(path).count_rows() for path in (tables / "lineitem.parquet", tmp_path / "out")
    )
    assert next(rows) == next(rows)
    assert "Physical memory check enabled: true" in log.read_text()
    assert "beyond the 'PHYSICAL' memory limit" not in log.read_text()
