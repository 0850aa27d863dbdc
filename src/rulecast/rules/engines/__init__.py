"""How each SQL engine tells a cell's type, reads text, and raises an error."""

from rulecast.rules.engines.clickhouse import ClickHouse
from rulecast.rules.engines.duckdb import DuckDB
from rulecast.rules.engines.mysql import MySQL
from rulecast.rules.engines.portable import Engine
from rulecast.rules.engines.postgres import Postgres
from rulecast.rules.engines.spark import Spark
from rulecast.rules.engines.sqlite import SQLite
from rulecast.rules.engines.unrun import BigQuery, Oracle, Snowflake, Trino, TSql

_ENGINES: dict[str, type[Engine]] = {
    "bigquery": BigQuery,
    "clickhouse": ClickHouse,
    "duckdb": DuckDB,
    "mysql": MySQL,
    "oracle": Oracle,
    "postgres": Postgres,
    "snowflake": Snowflake,
    "sqlite": SQLite,
    "tsql": TSql,
    **dict.fromkeys(("databricks", "spark"), Spark),
    **dict.fromkeys(("athena", "dune", "trino"), Trino),
}


def engine_for(dialect: str) -> Engine:
    return _ENGINES.get(dialect, Engine)(dialect)
