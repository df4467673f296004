"""The command line, the browser pages, batches and benchmarks."""
