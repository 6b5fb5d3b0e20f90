// Package sparkpb is the Spark Connect protocol: its messages and its gRPC
// service, generated from the descriptors inside the installed PySpark client.
// To regenerate, put a Python that has pyspark-client first on PATH and run
// `go generate`.
package sparkpb

//go:generate python ../generate.py spark.connect pyspark.sql.connect.proto.base_pb2
