"""A process that runs users' functions. workers.go describes the frames, and functions.py the calls."""

import collections
import json
import os
import pickle
import struct
import sys
import traceback
from collections.abc import Iterator

import pyarrow as pa
import pyspark

from tarn_kernel import functions, orc

# How many queries' functions stay unpickled.
_KEPT = 16
_PLUMBING = (os.path.dirname(__file__) + os.sep, os.path.dirname(pyspark.__file__) + os.sep)


def _describe(error: BaseException) -> str:
    """Format a traceback without Tarn's and PySpark's own frames."""
    report = traceback.TracebackException.from_exception(error)
    link: traceback.TracebackException | None = report
    while link is not None:
        link.stack[:] = [frame for frame in link.stack if not frame.filename.startswith(_PLUMBING)]
        link = link.__cause__ or link.__context__
    return "".join(report.format())


class Worker:
    def __init__(self, requests: int, replies: int) -> None:
        self._incoming = open(requests, "rb")  # noqa: SIM115 (open for good)
        self._outgoing = open(replies, "wb")  # noqa: SIM115
        self._loaded: collections.OrderedDict[str, functions.Runner] = collections.OrderedDict()

    def serve(self) -> None:
        while header := self._read():
            task = functions.Task(**json.loads(header))
            try:
                if task.eval_type == orc.TASK:
                    orc.run(self._read, self._write)
                else:
                    for values in self._runner(task)(self._inputs()):
                        self._write(b"O", self._serialize(values))
            except BaseException as error:  # Even sys.exit() in a function fails only its query.
                self._loaded.pop(task.id, None)
                self._write(b"F", _describe(error).encode(errors="backslashreplace"))
            else:
                self._write(b"D")

    def _runner(self, task: functions.Task) -> functions.Runner:
        if task.id not in self._loaded:
            own = f"{sys.version_info.major}.{sys.version_info.minor}"
            if task.python_version != own:
                raise RuntimeError(
                    f"{task.name} comes from Python {task.python_version}, but Tarn's workers run {own}. "
                    "Set TARN_PYTHON to the client's interpreter."
                )
            self._write(b"C")
            self._loaded[task.id] = functions.runner(task, *pickle.loads(self._read()))
            if len(self._loaded) > _KEPT:
                self._loaded.popitem(last=False)
        self._loaded.move_to_end(task.id)
        return self._loaded[task.id]

    def _inputs(self) -> Iterator[pa.RecordBatch]:
        while True:
            self._write(b"I")
            if not (stream := self._read()):
                return
            yield from pa.ipc.open_stream(stream)

    @staticmethod
    def _serialize(values: pa.Array | pa.ChunkedArray) -> pa.Buffer:
        table, sink = pa.table([values], names=["result"]), pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write_table(table)
        return sink.getvalue()

    def _read(self) -> bytes:
        head = self._incoming.read(8)
        return self._incoming.read(struct.unpack("<Q", head)[0]) if head else b""

    def _write(self, kind: bytes, body: bytes | pa.Buffer = b"") -> None:
        self._outgoing.write(kind + struct.pack("<Q", len(body)))
        self._outgoing.write(body)
        self._outgoing.flush()
