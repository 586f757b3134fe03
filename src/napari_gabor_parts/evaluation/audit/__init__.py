"""A blind audit: how good the unchecked results are, from a random few that a person digitises without seeing them."""

from .folder import USUAL_COUNT, Audit
from .result import AuditResult
from .sample import Accuracy, Estimate
from .sessions import Session

__all__ = ["USUAL_COUNT", "Accuracy", "Audit", "AuditResult", "Estimate", "Session"]
