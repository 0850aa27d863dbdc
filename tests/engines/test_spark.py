import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.sql import SparkSession

from rulecast.errors import InputError
from rulecast.models.audit import audit
from rulecast.models.queries import score
from rulecast.rules.parsing import read_rules
from rulecast.rules.sql import to_sql
from tests.work import cases


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spark")
    settings = {
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.local.dir": str(folder),
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.shuffle.partitions": "1",
        "spark.sql.warehouse.dir": str(folder),
        "spark.ui.enabled": "false",
    }
    session = SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()
    yield session
    session.stop()


@pytest.fixture
def frame_of(spark, tmp_path):
    def make(table):
        pq.write_table(table, tmp_path / "table.parquet")
        return spark.read.parquet(str(tmp_path / "table.parquet"))

    return make


@pytest.mark.parametrize(
    "model",
    [*(cases.model(seed, 30) for seed in range(10)), cases.model(0, 500, tuple(range(26)))],
)
def test_spark_sql_agrees_with_the_naive_scorer(spark, frame_of, model):
    table = cases.table(rows=200)
    frame_of(table).createOrReplaceTempView("data")
    found = spark.sql(to_sql(model, dialect="spark", keep=["id"])).collect()
    cases.assert_agrees(model, table, found)


@pytest.mark.parametrize("seed", [0, 6, 7])
def test_a_data_frame_is_scored_lazily(spark, frame_of, seed):
    model, table = cases.model(seed, rules=30), cases.table(seed)
    frame, jobs = frame_of(table), spark.sparkContext.statusTracker().getJobIdsForGroup
    before = set(jobs())
    scored = score(model, frame, keep=["id"], rules=True)
    assert set(jobs()) == before
    cases.assert_agrees(model, table, scored.collect())
    assert score(model, frame).columns[:10] == [*table.column_names, "prediction"]


@pytest.mark.parametrize("seed", [0, 3])
def test_an_audit_is_the_same_as_in_memory(frame_of, seed):
    model, table = cases.model(seed, rules=30), cases.table(seed)
    table = table.append_column("y", pa.array([*model.classes, None] * 100))
    found = audit(model, frame_of(table), "y", by="seen at")
    assert found == audit(model, table, "y", by="seen at")
    assert found.unseen


def test_the_model_decides_the_types(frame_of):
    model = read_rules('if code is "007" and amount > 9 then 1 otherwise 0')
    frame = frame_of(pa.table({"code": [7.0, 7.0, 8.0], "amount": ["10.5", "9", "10"]}))
    assert [row.prediction for row in score(model, frame).collect()] == [1, 0, 0]
    with pytest.raises(InputError, match="no column 'amount'"):
        score(model, frame.drop("amount"))
