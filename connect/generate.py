"""Write the Go bindings of a protocol from the descriptors in its installed Python client.

The arguments are the protocol's package, then the client's modules that describe it.
The protoc plugins read a CodeGeneratorRequest, so neither protoc nor the .proto
files are needed.
"""

import importlib
import subprocess
import sys
from pathlib import Path
from typing import Any

from google.protobuf.compiler import plugin_pb2  # type: ignore[import-untyped, unused-ignore]

GO_PACKAGES = {"spark.connect": "tarn/connect/sparkpb", "delta.connect": "tarn/connect/deltapb"}


def add_file(request: Any, descriptor: Any) -> None:
    """Add a file to the request, after the files that it imports."""
    if any(file.name == descriptor.name for file in request.proto_file):
        return
    for dependency in descriptor.dependencies:
        add_file(request, dependency)
    file = request.proto_file.add()
    descriptor.CopyToProto(file)
    if file.package in GO_PACKAGES:
        file.options.go_package = GO_PACKAGES[file.package]


def main() -> None:
    request = plugin_pb2.CodeGeneratorRequest()
    package, *modules = sys.argv[1:]
    for module in modules:
        add_file(request, importlib.import_module(module).DESCRIPTOR)
    request.file_to_generate.extend(file.name for file in request.proto_file if file.package == package)
    for plugin in ("protoc-gen-go", "protoc-gen-go-grpc"):
        output = subprocess.check_output(["go", "tool", plugin], input=request.SerializeToString())
        response = plugin_pb2.CodeGeneratorResponse.FromString(output)
        if response.error:
            raise SystemExit(f"{plugin}: {response.error}")
        for file in response.file:
            Path(Path(file.name).name).write_text(file.content, encoding="utf-8")


if __name__ == "__main__":
    main()
