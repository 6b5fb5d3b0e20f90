"""Answer statements with Apache Spark, for the generated tests. oracle_test.go is the other end.

Each line of input is a JSON object with a "mode" and a "statement". Each line of output is the answer's
lines, as a JSON array. A mode has one session, so its temporary views last.
"""

import json
import logging
import sys
from typing import TextIO

from pyspark.sql import SparkSession

from record import MODES, answer, local_spark

# Compiling costs far more than it saves on a few rows.
JAVA_OPTIONS = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:ReservedCodeCacheSize=256m"
QUICK = {
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.legacy.storeAnalyzedPlanForView": "true",
}


def serve(spark: SparkSession, requests: TextIO, answers: TextIO) -> None:
    sessions = {mode: spark.newSession() for mode in MODES}
    for mode, session in sessions.items():
        for key, value in (MODES[mode] | QUICK).items():
            session.conf.set(key, value)
    for line in requests:
        request = json.loads(line)
        print(json.dumps(answer(sessions[request["mode"]], request["statement"])), file=answers, flush=True)


def main() -> None:
    # PySpark logs every error that it raises.
    logging.disable()
    with local_spark(JAVA_OPTIONS) as spark:
        serve(spark, sys.stdin, sys.stdout)


if __name__ == "__main__":
    main()
