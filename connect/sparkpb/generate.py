"""Write the Go bindings of Spark Connect from the installed client's descriptors.

The protoc plugins read a CodeGeneratorRequest, so neither protoc nor the .proto
files are needed.
"""

import subprocess
from pathlib import Path
from typing import Any

from google.protobuf.compiler import plugin_pb2  # type: ignore[import-untyped, unused-ignore]
from pyspark.sql.connect.proto import base_pb2


def add_file(request: Any, descriptor: Any) -> None:
    """Add a file to the request, after the files that it imports."""
    if any(file.name == descriptor.name for file in request.proto_file):
        return
    for dependency in descriptor.dependencies:
        add_file(request, dependency)
    file = request.proto_file.add()
    descriptor.CopyToProto(file)
    if file.package == "spark.connect":
        file.options.go_package = "tarn/connect/sparkpb"
        request.file_to_generate.append(file.name)


def main() -> None:
    request = plugin_pb2.CodeGeneratorRequest()
    add_file(request, base_pb2.DESCRIPTOR)
    for plugin in ("protoc-gen-go", "protoc-gen-go-grpc"):
        output = subprocess.check_output(["go", "tool", plugin], input=request.SerializeToString())
        response = plugin_pb2.CodeGeneratorResponse.FromString(output)
        if response.error:
            raise SystemExit(f"{plugin}: {response.error}")
        for file in response.file:
            Path(Path(file.name).name).write_text(file.content, encoding="utf-8")


if __name__ == "__main__":
    main()
