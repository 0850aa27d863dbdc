"""How each SQL engine tells a cell's type, reads text, and raises an error."""

from rulecast.sql.engines.clickhouse import ClickHouse
from rulecast.sql.engines.duckdb import DuckDB
from rulecast.sql.engines.mysql import MySQL
from rulecast.sql.engines.portable import SqlEngine
from rulecast.sql.engines.postgres import Postgres
from rulecast.sql.engines.spark import Spark
from rulecast.sql.engines.sqlite import SQLite
from rulecast.sql.engines.unrun import BigQuery, Oracle, Snowflake, Trino, TSql

_ENGINES: dict[str, type[SqlEngine]] = {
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


def engine_for(dialect: str) -> SqlEngine:
    return _ENGINES.get(dialect, SqlEngine)(dialect)
