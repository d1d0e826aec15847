"""Criteria that code decides: counts, wording, format and tool calls."""

from rubricate.metrics.checks.base import CheckResult
from rubricate.metrics.checks.declarations import CallFault, call_faults
from rubricate.metrics.checks.running import describe_check, run_check, validate_check
from rubricate.metrics.checks.writer import WRITER_GUIDE, WRITER_SCHEMA, check_from_writer

__all__ = [
    "WRITER_GUIDE",
    "WRITER_SCHEMA",
    "CallFault",
    "CheckResult",
    "call_faults",
    "check_from_writer",
    "describe_check",
    "run_check",
    "validate_check",
]
