"""The reconstruction methods: one module each, listed in `table.py`."""
