"""Calls a witfold host's tools, answers their waits and moves their files."""

from .asynchronous import AsyncWitfold
from .errors import BadNotification, Delayed, Refused, StartFailed, Unreachable, WitfoldError
from .files import AsyncFiles
from .notifications import Notification, verify_notification
from .pauses import Answer, Pause, approve, decline, recheck, respond
from .synchronous import Files, Witfold
from .values import (
    AgentContext,
    Done,
    Failed,
    FileEntry,
    Outcome,
    Run,
    Wait,
    Waiting,
    WaitSummary,
    WorkflowContext,
)

__all__ = [
    "AgentContext",
    "Answer",
    "AsyncFiles",
    "AsyncWitfold",
    "BadNotification",
    "Delayed",
    "Done",
    "Failed",
    "FileEntry",
    "Files",
    "Notification",
    "Outcome",
    "Pause",
    "Refused",
    "Run",
    "StartFailed",
    "Unreachable",
    "Wait",
    "WaitSummary",
    "Waiting",
    "Witfold",
    "WitfoldError",
    "WorkflowContext",
    "approve",
    "decline",
    "recheck",
    "respond",
    "verify_notification",
]
