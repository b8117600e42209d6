"""TPC-H gives Spark's answers and runs wholly natively."""

import pytest

from firesteel_dev.spark import launch
from firesteel_dev.spark.plans import NATIVE_PREFIX
from firesteel_dev.suites import TPCH
from oracle import ANSI, SharedSession, assert_native
from tpch_substitutions import substitute

SCALE = 0.05
SEED = 1
NO_BROADCAST = {"spark.sql.autoBroadcastJoinThreshold": "-1"}
MODES = {
    "aqe": {},
    "no_aqe": {"spark.sql.adaptive.enabled": "false"},
    "no_broadcast": NO_BROADCAST,
    "no_ansi": {ANSI: "false"},
}
# Small tables are broadcast and large ones shuffled, so both kinds of data cross executors.
CLUSTER_SETTINGS = {
    "spark.sql.autoBroadcastJoinThreshold": "200k",
    "spark.sql.files.maxPartitionBytes": "4m",
    "spark.sql.adaptive.coalescePartitions.enabled": "false",
}

every_query = pytest.mark.parametrize("query", TPCH.query_names)


@pytest.fixture(scope="module")
def tables():
    return TPCH.data(SCALE)


@pytest.fixture(scope="module")
def texts():
    return TPCH.queries()


@pytest.fixture(scope="module")
def cluster(built_jar):
    two_executors = launch.firesteel(built_jar, "local-cluster[2,1,2048]")
    yield from SharedSession(two_executors, "test-cluster").lifetime()


@pytest.mark.sampled(36)
@every_query
@pytest.mark.parametrize("mode", MODES)
def test_default_values(oracle, firesteel, tables, texts, mode, query):
    oracle.check_native(firesteel, texts[query], tables, MODES[mode])


@pytest.mark.sampled(5)
@every_query
def test_other_values(oracle, firesteel, tables, texts, query):
    sql = substitute(texts, SEED)[query]
    assert sql != texts[query]
    oracle.check_native(firesteel, sql, tables, {})


@pytest.mark.sampled(6)
@every_query
def test_on_a_cluster(oracle, cluster, tables, texts, query):
    oracle.check_native(cluster, texts[query], tables, CLUSTER_SETTINGS)


def test_switching_off_gives_sparks_own_plan(spark, firesteel, tables, texts):
    # With AQE, the order in which stages finish can change the plan from run to run.
    static = MODES["no_aqe"] | NO_BROADCAST
    plain, session = spark.get(tables), firesteel.get(tables)
    with plain.configured(static):
        expected = plain.execute(texts["q3"])
    with session.configured(static | {launch.FIRESTEEL_SWITCH: "true"}):
        session.execute(f"SET {launch.FIRESTEEL_SWITCH}=false")
        off = session.execute(texts["q3"])
        with session.configured({"spark.sql.adaptive.enabled": "true"}):
            adaptive_off = session.execute(texts["q3"])
        session.execute(f"SET {launch.FIRESTEEL_SWITCH}=true")
        on = session.execute(texts["q3"])

    assert [node.name for node in off.plan.walk()] == [node.name for node in expected.plan.walk()]
    assert not adaptive_off.plan.uses(NATIVE_PREFIX)
    assert off.answer == adaptive_off.answer == on.answer == expected.answer
    assert_native(on.plan)
