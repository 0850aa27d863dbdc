"""One suite for all engines: DuckDB and SQLite by default, the others under `tests/engines/run`."""

import os

import pytest

from tests.engines import drivers

SERVERS = "RULECAST_POSTGRES" in os.environ
ENGINES = drivers.OTHERS if SERVERS else drivers.EMBEDDED
collect_ignore = [] if SERVERS else ["test_spark.py"]


def started(driver, tmp_path_factory):
    engine = driver(tmp_path_factory.mktemp(driver.dialect))
    yield engine
    engine.close()


@pytest.fixture(scope="session", params=ENGINES)
def engine(request, tmp_path_factory):
    yield from started(ENGINES[request.param], tmp_path_factory)


@pytest.fixture(scope="session", params=drivers.SPARKS)
def spark(request, tmp_path_factory):
    yield from started(drivers.SPARKS[request.param], tmp_path_factory)
