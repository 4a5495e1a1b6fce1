"""Proves that a backend keeps the `SimEngine` contract, physics included. It needs no download."""

from strands_robots.conformance.pytest_suite import suite
from strands_robots.conformance.report import Report
from strands_robots.conformance.results import CheckResult, Measurement, Outcome
from strands_robots.conformance.runner import check

__all__ = ["CheckResult", "Measurement", "Outcome", "Report", "check", "suite"]
