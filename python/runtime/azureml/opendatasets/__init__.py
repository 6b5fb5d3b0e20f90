"""The New York taxi trips of Azure Open Datasets, read through the ordinary path rules."""

import datetime
import sys
from collections.abc import Sequence
from typing import Any, ClassVar

import dateutil.parser
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from notebookutils import fs

__all__ = ["NycTlcGreen", "NycTlcYellow"]

_CONTAINER = "wasbs://nyctlc@azureopendatastorage.blob.core.windows.net"
# The file that "tarn generate" leaves beside its trips.
_GENERATED = "_GENERATED"

Moment = datetime.datetime | datetime.date | str


def _in_utc(moment: Moment) -> datetime.datetime:
    parsed: datetime.datetime = dateutil.parser.parse(str(moment))
    if parsed.tzinfo is None:
        return parsed.replace(tzinfo=datetime.timezone.utc)
    return parsed.astimezone(datetime.timezone.utc)


class _Trips:
    _folder: ClassVar[str]
    _pickup: ClassVar[str]

    def __init__(
        self,
        start_date: Moment | None = None,
        end_date: Moment | None = None,
        cols: Sequence[str] | None = None,
        limit: int | None = -1,
        enable_telemetry: bool = True,
    ) -> None:
        """Choose trips by pickup time. Both ends are optional and inclusive.

        enable_telemetry is accepted for old notebooks; nothing is ever reported.
        """
        self.start_date = None if start_date is None else _in_utc(start_date)
        self.end_date = None if end_date is None else _in_utc(end_date)
        if self.start_date and self.end_date and self.start_date > self.end_date:
            raise ValueError(f"start_date ({start_date}) is after end_date ({end_date}).")
        self.cols = cols
        self.limit = limit

    def to_spark_dataframe(self) -> DataFrame:
        """Return the trips as a Spark DataFrame."""
        path = f"{_CONTAINER}/{self._folder}"
        trips = SparkSession.active().read.parquet(path)
        if fs.exists(f"{path}/{_GENERATED}"):
            print(f"These {self._folder} trips are made up by tarn generate.", file=sys.stderr)
        # The tests on the partition columns spare reading the other months' files.
        month, pickup = F.col("puYear") * 12 + F.col("puMonth"), F.col(self._pickup)
        if start := self.start_date:
            trips = trips.where((month >= start.year * 12 + start.month) & (pickup >= start))
        if end := self.end_date:
            trips = trips.where((month <= end.year * 12 + end.month) & (pickup <= end))
        if self.cols:
            trips = trips.select(*self.cols)
        if self.limit is not None and self.limit >= 0:
            trips = trips.limit(self.limit)
        return trips

    def to_pandas_dataframe(self) -> Any:
        """Return the trips as a pandas DataFrame."""
        return self.to_spark_dataframe().toPandas()


class NycTlcYellow(_Trips):
    """Yellow taxi trips."""

    _folder = "yellow"
    _pickup = "tpepPickupDateTime"


class NycTlcGreen(_Trips):
    """Green taxi trips."""

    _folder = "green"
    _pickup = "lpepPickupDatetime"
