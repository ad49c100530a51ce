from pathlib import Path


def write_report(outcome, path, reading):
    pass
