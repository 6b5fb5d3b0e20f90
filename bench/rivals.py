"""Run the pipeline on Apache Spark or DuckDB, in a process of its own, and print the outcome."""

import dataclasses
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import pipeline

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

DELTA = "io.delta:delta-spark_4.1_2.13:4.3.1"
CORES = 2
READY = "ready"


def start_spark(settings: dict[str, str]) -> "SparkSession":
    from pyspark.sql import SparkSession

    builder = SparkSession.builder.master(f"local[{CORES}]")
    common = {"spark.ui.enabled": "false", "spark.ui.showConsoleProgress": "false"}
    loopback = {"spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1"}
    for key, value in (common | loopback | settings).items():
        builder = builder.config(key, value)
    return builder.getOrCreate()


def fetch_delta(ivy: Path) -> None:
    """Download Delta's jars ahead, so that Spark's start is not charged for resolving them."""
    start_spark({"spark.jars.packages": DELTA, "spark.jars.ivy": str(ivy)}).stop()


def on_spark(trips: Path, scratch: Path, ivy: Path) -> pipeline.Outcome:
    spark = start_spark(
        {
            "spark.jars": ",".join(str(jar) for jar in ivy.glob("jars/*.jar")),
            "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
            "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
            "spark.driver.memory": "6g",
            "spark.sql.shuffle.partitions": str(CORES),
            "spark.databricks.delta.snapshotPartitions": str(CORES),
            "spark.sql.ansi.enabled": "false",
            "spark.sql.session.timeZone": "UTC",
            # Spark's default, INT96, is slower.
            "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
        }
    )
    spark.sql("SELECT 1").collect()
    print(READY, flush=True)
    return pipeline.run(spark, trips, scratch)


def on_duckdb(trips: Path, scratch: Path) -> pipeline.Outcome:
    """Do the same reads, arithmetic and writes, on plain Parquet, with no log or checkpoint."""
    import duckdb

    db = duckdb.connect(config={"threads": CORES, "preserve_insertion_order": False})
    db.sql("SELECT 1").fetchall()
    print(READY, flush=True)

    def copy(query: str, folder: str) -> None:
        db.execute(f"COPY ({query}) TO '{scratch / folder}' (FORMAT parquet, PER_THREAD_OUTPUT)")

    def seconds(column: str) -> str:
        return f"(epoch_us({column}) / 1e6)::FLOAT"

    def fares() -> None:
        # Going through the microseconds spares DuckDB its slow time zone library.
        copy(
            "SELECT vendorID, tpepPickupDateTime, tpepDropoffDateTime, fareAmount, "
            f"make_timestamp(epoch_us(tpepPickupDateTime))::DATE AS Date FROM '{trips}/*/*/*.parquet'",
            "fares",
        )

    def costs() -> None:
        duration = f"round(({seconds('tpepDropoffDateTime')} - {seconds('tpepPickupDateTime')})::DOUBLE / 60)"
        columns = f"Date, {duration} AS TripDuration, fareAmount AS tripCost"
        copy(f"SELECT {columns} FROM '{scratch}/fares/*.parquet'", "costs")
        db.execute(f"CREATE VIEW trip_costs AS FROM '{scratch}/costs/*.parquet'")

    return pipeline.measure(fares, costs, lambda query: db.sql(query).fetchall())


def main(job: str, *folders: str) -> None:
    paths = [Path(folder) for folder in folders]
    if job == "fetch":
        fetch_delta(*paths)
    else:
        outcome = on_spark(*paths) if job == "spark" else on_duckdb(*paths)
        print(json.dumps(dataclasses.asdict(outcome)), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
