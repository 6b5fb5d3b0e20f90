// Package deltapb is Delta Connect, the messages that Delta Lake's Python client
// packs into Spark Connect's extensions. They are generated from the descriptors
// inside that client. To regenerate, put a Python that has PySpark and
// delta-spark first on PATH and run `go generate`.
package deltapb

//go:generate python ../generate.py delta.connect delta.connect.proto.relations_pb2 delta.connect.proto.commands_pb2
