"""The names and magics that a Synapse notebook finds ready."""

import base64
import builtins
import shlex
import subprocess
import sys
from typing import Any

import IPython.display
import pandas as pd
import pyarrow as pa
from IPython.core.error import UsageError
from pyspark.sql.connect.dataframe import DataFrame

import notebookutils
from tarn_kernel import classic
from tarn_kernel.shell import Shell


def _encode(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _to_arrow(frame: pd.DataFrame) -> bytes:
    """Serialize a pandas frame. A column that Arrow has no one type for is shown as text."""
    if not isinstance(frame.index, pd.RangeIndex) or frame.index.name is not None:
        frame = frame.reset_index(allow_duplicates=True)
    columns = []
    for _, column in frame.items():
        try:
            columns.append(pa.array(column, from_pandas=True))
        except (pa.ArrowException, OverflowError):
            columns.append(pa.array(column.map(str, na_action="ignore"), pa.string(), from_pandas=True))
    table = pa.table(columns, names=[str(name) for name in frame.columns])
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return bytes(sink.getvalue())


def _spark_table(frame: DataFrame, summary: bool) -> Any:
    shown: Any = frame.summary() if summary else frame
    relation = shown._plan.plan(frame.sparkSession.client).SerializeToString()
    return Shell.instance().channel.call("display.plan", relation=_encode(relation))


def _pandas_table(frame: pd.DataFrame, summary: bool) -> Any:
    channel = Shell.instance().channel
    shown = frame.describe(include="all") if summary else frame
    # One row more than is shown tells the kernel that the table is cut.
    rows = shown.head(channel.settings["display_rows"] + 1)
    return channel.call("display.arrow", stream=_encode(_to_arrow(rows)))


def display(*objects: object, summary: bool = False, **options: Any) -> Any:
    """Show a Spark or pandas DataFrame as a table, and anything else as IPython does.

    With summary=True, show statistics of each column instead of the rows.
    """
    if not any(isinstance(shown, DataFrame | pd.DataFrame) for shown in objects):
        return IPython.display.display(*objects, **options)
    handle = None
    for shown in objects:
        if isinstance(shown, DataFrame):
            handle = IPython.display.display(_spark_table(shown, summary), raw=True, **options)
        elif isinstance(shown, pd.DataFrame):
            handle = IPython.display.display(_pandas_table(shown, summary), raw=True, **options)
        else:
            handle = IPython.display.display(shown, **options)
    return handle


def displayHTML(html: str) -> None:
    """Show HTML as it is, scripts included."""
    IPython.display.display({"text/html": html, "text/plain": "<HTML>"}, raw=True)


def _sql_magic(line: str, cell: str) -> None:
    """Run SQL statements in the notebook's Spark session, and show their rows."""
    for bundle in Shell.instance().channel.call("sql", script=f"{line}\n{cell}"):
        IPython.display.display(bundle, raw=True)


def _tarn_magic(line: str) -> None:
    """Run a tarn command, such as: %tarn generate --rows 1000000 data/nyctlc"""
    executable = Shell.instance().channel.settings["executable"]
    if status := subprocess.call([executable, *shlex.split(line, posix=sys.platform != "win32")]):
        raise UsageError(f"tarn {line} failed with exit status {status}.")


def install(shell: Shell) -> None:
    """Put the ready names in the notebook's namespace."""
    spark = classic.install(shell.channel.settings.pop("spark"))
    ready = {
        "spark": spark,
        "sc": spark.sparkContext,
        "display": display,
        "displayHTML": displayHTML,
        "mssparkutils": notebookutils,
        "notebookutils": notebookutils,
    }
    shell.push(ready, interactive=False)
    # IPython puts its own display there, for modules that a notebook imports.
    vars(builtins)["display"] = display
    # The kernel runs a cell that starts with %%sql itself. This serves %%time and %%capture above one.
    shell.register_magic_function(_sql_magic, "cell", "sql")
    shell.register_magic_function(_tarn_magic, "line", "tarn")
