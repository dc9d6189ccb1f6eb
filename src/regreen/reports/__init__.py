"""Test reports to per-attempt results. No I/O beyond reading the stream that is passed in."""

from regreen.reports.formats import looks_like_report
from regreen.reports.reading import final_results, read_report

__all__ = ["final_results", "looks_like_report", "read_report"]
