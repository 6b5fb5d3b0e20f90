"""The work that is timed. Tarn and Spark run this same file."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

STEPS = ("Parquet to Delta", "stream to Delta", "query")

# The sums are of whole numbers, so the order in which an engine adds them cannot show.
_TOTALS = (
    "count(*), cast(sum(TripDuration) AS BIGINT), cast(sum(round(tripCost * 100)) AS BIGINT) FROM trip_costs"
)
QUERIES = (
    "SELECT * FROM trip_costs LIMIT 100",
    "SELECT * FROM trip_costs WHERE tripCost < 10 LIMIT 1000",
    f"SELECT cast(Date AS STRING), {_TOTALS} WHERE tripCost < 10 GROUP BY Date ORDER BY 1",
)
CHECK = f"SELECT {_TOTALS}"


@dataclass
class Outcome:
    """The seconds that each step took, and rows that every engine must agree on."""

    seconds: list[float]
    answers: list[list[Any]]


def measure(
    to_delta: Callable[[], object], stream: Callable[[], object], sql: Callable[[str], list[Any]]
) -> Outcome:
    results: list[list[Any]] = []
    seconds = []
    for step in to_delta, stream, lambda: results.extend(sql(query) for query in QUERIES):
        start = time.perf_counter()
        step()
        seconds.append(time.perf_counter() - start)
    first, cheap, by_day = results
    return Outcome(seconds, [list(row) for row in [*sql(CHECK), (len(first), len(cheap)), *by_day]])


def run(spark: "SparkSession", trips: Path, scratch: Path) -> Outcome:
    from pyspark.sql import functions as F

    fares, costs, checkpoint = ((scratch / name).as_uri() for name in ("fares", "costs", "checkpoint"))

    def to_delta() -> None:
        (
            spark.read.parquet(trips.as_uri())
            .select("vendorID", "tpepPickupDateTime", "tpepDropoffDateTime", "fareAmount")
            .withColumn("Date", F.col("tpepPickupDateTime").cast("date"))
            .write.format("delta")
            .save(fares)
        )

    def stream() -> None:
        seconds = F.col("tpepDropoffDateTime").cast("float") - F.col("tpepPickupDateTime").cast("float")
        query = (
            spark.readStream.format("delta")
            .load(fares)
            .withColumnRenamed("fareAmount", "tripCost")
            .withColumn("TripDuration", F.round(seconds / 60))
            .selectExpr("Date", "TripDuration", "tripCost")
            .writeStream.format("delta")
            .option("checkpointLocation", checkpoint)
            .start(costs)
        )
        query.processAllAvailable()
        query.stop()
        spark.sql(f"CREATE TABLE trip_costs USING DELTA LOCATION '{costs}'")

    return measure(to_delta, stream, lambda query: spark.sql(query).collect())
