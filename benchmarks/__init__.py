"""Benchmarks. Run each as `python -m benchmarks.NAME DATA_FOLDER` on an idle machine."""
