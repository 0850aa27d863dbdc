"""Each engine behind one face: load an Arrow table as `data`, and run a query on it.

Every session is set as awkwardly as a user's may be: a zone far from UTC, a collation that
ignores case, and a date style of its own.
"""

import datetime as dt
import math
import os
import sqlite3
from decimal import Decimal
from typing import ClassVar

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
from sqlglot import exp

ZONE = "America/New_York"


def family(kind):
    """Such as "decimal128" for decimal128(9, 2)."""
    if pa.types.is_timestamp(kind):
        return "zoned" if kind.tz else "timestamp"
    return str(kind).replace("[", "(").partition("(")[0].removeprefix("large_")


class Driver:
    lacks = ()  # The families of types, or the values, that it has no match for.

    def run(self, query):
        """The result's column names, and its rows."""
        cursor = self.connection.cursor()
        cursor.execute(query)
        return [column[0] for column in cursor.description], list(cursor.fetchall())

    def definitions(self, table):
        def one(field):
            name = exp.to_identifier(field.name, quoted=True).sql(self.dialect)
            return f"{name} {self.types[family(field.type)].format(field.type)}"

        return ", ".join(map(one, table.schema))

    def close(self):
        self.connection.close()


def rows_of(table, stored=lambda value: value):
    return [[stored(value) for value in row.values()] for row in table.to_pylist()]


class DuckDB(Driver):
    dialect, error = "duckdb", duckdb.Error

    def __init__(self, folder):
        self.connection = duckdb.connect(config={"default_collation": "nocase"})
        self.connection.execute(f"SET GLOBAL TimeZone = '{ZONE}'")

    def load(self, table):
        self.connection.execute("DROP TABLE IF EXISTS data")
        self.connection.from_arrow(table).create("data")


class SQLite(Driver):
    dialect, error, lacks = "sqlite", sqlite3.OperationalError, ("duration",)

    def __init__(self, folder):
        self.connection = sqlite3.connect(":memory:")

    def load(self, table):
        def stored(value):
            if isinstance(value, Decimal):
                return int(value) if value == int(value) else float(value)
            return str(value) if isinstance(value, dt.date) else value

        names = (exp.to_identifier(name, quoted=True).sql() for name in table.column_names)
        columns = ", ".join(f"{name} COLLATE NOCASE" for name in names)
        self.connection.executescript(f"DROP TABLE IF EXISTS data; CREATE TABLE data ({columns})")
        marks = ", ".join("?" * table.num_columns)
        self.connection.executemany(f"INSERT INTO data VALUES ({marks})", rows_of(table, stored))


class Postgres(Driver):
    dialect = "postgres"
    types: ClassVar = {
        "double": "DOUBLE PRECISION",
        "float": "REAL",
        "int64": "BIGINT",
        "decimal128": "NUMERIC({0.precision}, {0.scale})",
        "date32": "DATE",
        "timestamp": "TIMESTAMP",
        "zoned": "TIMESTAMPTZ",
        "duration": "INTERVAL",
        "string": "TEXT COLLATE nocase",
        "bool": "BOOLEAN",
    }

    def __init__(self, folder):
        import psycopg

        self.error = psycopg.Error
        self.connection = psycopg.connect(os.environ["RULECAST_POSTGRES"], autocommit=True)
        self.connection.execute(
            f"SET TimeZone = '{ZONE}'; SET DateStyle = 'ISO, MDY'; SET statement_timeout = '60s';"
            " CREATE COLLATION IF NOT EXISTS nocase"
            " (provider = icu, locale = 'und-u-ks-level2', deterministic = false)"
        )

    def load(self, table):
        columns = self.definitions(table)
        self.connection.execute(f"DROP TABLE IF EXISTS data; CREATE TEMP TABLE data ({columns})")
        with self.connection.cursor().copy("COPY data FROM STDIN") as copy:
            for row in rows_of(table):
                copy.write_row(row)
        self.connection.execute("ANALYZE data")


class MySQL(Driver):
    dialect, lacks = "mysql", ("infinity",)
    types: ClassVar = {
        "double": "DOUBLE",
        "float": "FLOAT",
        "int64": "BIGINT",
        "decimal128": "DECIMAL({0.precision}, {0.scale})",
        "date32": "DATE",
        "timestamp": "DATETIME(6)",
        "zoned": "TIMESTAMP(6) NULL",
        "duration": "TIME(6)",
        "string": "VARCHAR(200)",
        "bool": "BOOLEAN",
    }

    def __init__(self, folder):
        import pymysql

        self.error = pymysql.MySQLError
        self.connection = pymysql.connect(unix_socket=os.environ["RULECAST_MYSQL"], user="root")
        self.connection.query("CREATE DATABASE IF NOT EXISTS test")
        self.connection.select_db("test")

    def load(self, table):
        def stored(cell):
            if isinstance(cell, float) and math.isnan(cell):  # MySQL has no NaN.
                return None
            return cell.astimezone(dt.UTC) if getattr(cell, "tzinfo", None) else cell

        cursor = self.connection.cursor()
        cursor.execute("SET time_zone = '+00:00'")
        cursor.execute("DROP TABLE IF EXISTS data")
        cursor.execute(f"CREATE TEMPORARY TABLE data ({self.definitions(table)})")
        rows = rows_of(table, stored)
        cursor.executemany(f"INSERT INTO data VALUES ({', '.join(['%s'] * len(rows[0]))})", rows)
        cursor.execute("SET time_zone = '-05:00'")


class ClickHouse(Driver):
    dialect, error = "clickhouse", RuntimeError
    types: ClassVar = {
        "double": "Nullable(Float64)",
        "float": "Nullable(Float32)",
        "int64": "Nullable(Int64)",
        "decimal128": "Nullable(Decimal({0.precision}, {0.scale}))",
        "date32": "Nullable(Date32)",
        "timestamp": "Nullable(DateTime64(6, 'UTC'))",  # It has no time without a zone.
        "zoned": "Nullable(DateTime64(6, 'Asia/Tokyo'))",
        "duration": "Nullable(IntervalMicrosecond)",
        "string": "LowCardinality(Nullable(String))",
        "bool": "Nullable(Bool)",
    }

    def __init__(self, folder):
        from chdb.session import Session

        self.connection, self.file = Session(), folder / "table.arrow"
        self.connection.query(f"SET session_timezone = '{ZONE}'")

    def load(self, table):
        def zoned(column):
            naive = family(column.type) == "timestamp"
            return column.cast(pa.timestamp("us", "UTC")) if naive else column

        plain = pa.table({f"c{place}": zoned(one) for place, one in enumerate(table.columns)})
        with pa.ipc.new_file(self.file, plain.schema) as file:
            file.write_table(plain)
        columns = self.definitions(table)
        self.connection.query(f"CREATE OR REPLACE TABLE data ({columns}) ENGINE = Memory")
        source = f"SELECT * FROM file('{self.file}', Arrow)"
        self.connection.query(f"INSERT INTO data SELECT * FROM ({source})")

    def run(self, query):
        found = pa.ipc.open_file(self.connection.query(query, "Arrow").bytes()).read_all()
        return found.column_names, list(zip(*(one.to_pylist() for one in found), strict=True))


class Spark(Driver):
    dialect, ansi = "spark", "true"

    def __init__(self, folder):
        from pyspark.errors import PySparkException
        from pyspark.sql import SparkSession

        settings = {
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.driver.host": "127.0.0.1",
            "spark.local.dir": str(folder),
            "spark.sql.shuffle.partitions": "1",
            "spark.sql.warehouse.dir": str(folder),
            "spark.ui.enabled": "false",
        }
        shared = SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()
        shared.sparkContext.setLogLevel("OFF")
        self.error, self.folder, self.files = PySparkException, folder, 0
        self.session = shared.newSession()
        self.session.conf.set("spark.sql.session.timeZone", ZONE)
        self.session.conf.set("spark.sql.ansi.enabled", self.ansi)

    def frame(self, table):
        from pyspark.sql.functions import expr

        self.files += 1
        pq.write_table(table, path := self.folder / f"{self.files}.parquet")
        frame = self.session.read.parquet(str(path))
        for field in table.schema:
            if family(field.type) == "duration":  # Parquet shows it as a count.
                interval = expr(f"`{field.name}` * INTERVAL '0.000001' SECOND")
                frame = frame.withColumn(field.name, interval)
        return frame

    def load(self, table):
        self.frame(table).createOrReplaceTempView("data")

    def run(self, query):
        found = self.session.sql(query)
        return found.columns, found.collect()

    def close(self):
        """The sessions share one context, which ends with the process."""


class LenientSpark(Spark):
    ansi = "false"


EMBEDDED = {"duckdb": DuckDB, "sqlite": SQLite}
SPARKS = {"spark": Spark, "spark-lenient": LenientSpark}
OTHERS = {"postgres": Postgres, "mysql": MySQL, "clickhouse": ClickHouse, **SPARKS}
