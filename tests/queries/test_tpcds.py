"""TPC-DS gives Spark's answers and runs wholly natively."""

import pytest

from firesteel_dev.suites import TPCDS

SCALE = 0.1


@pytest.fixture(scope="module")
def tables():
    return TPCDS.data(SCALE)


@pytest.fixture(scope="module")
def texts():
    return TPCDS.queries()


@pytest.mark.sampled(25)
@pytest.mark.parametrize("query", TPCDS.query_names)
def test_query(oracle, firesteel, tables, texts, query):
    oracle.check_native(firesteel, texts[query], tables, {})
