"""The Python half of a Tarn kernel: an IPython shell that Go drives. Start at server.py."""
