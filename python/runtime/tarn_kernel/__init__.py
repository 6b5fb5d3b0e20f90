"""The Python half of a Tarn kernel: an IPython shell (server.py) and UDF workers (worker.py)."""
