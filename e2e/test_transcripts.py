"""The stock PySpark client gets from Tarn what it got from real Spark."""

from pathlib import Path

import pytest
from pyspark.sql.connect.session import SparkSession

from transcript import play

TRANSCRIPTS = sorted((Path(__file__).parent / "transcripts").glob("*.txt"))


@pytest.mark.parametrize("file", TRANSCRIPTS, ids=lambda file: file.stem)
def test_transcript(
    file: Path, spark: SparkSession, workspace: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    # Where the full pyspark is installed, its functions would otherwise look for a JVM.
    monkeypatch.setenv("SPARK_CONNECT_MODE_ENABLED", "1")
    recorded = file.read_text()
    assert play(recorded, spark, str(workspace / "files")).splitlines() == recorded.splitlines()
