"""Keeps notes on witfold's calls in a run of the OpenAI Agents SDK, and takes its decisions on them.

The SDK asks only whether a call is approved, once, before it runs. It has no place for what was asked, for an answer
with terms, or for asking twice. All use of its private state for those ends is in this file.
"""

import json
from dataclasses import dataclass
from typing import Any, Self

from agents import RunContextWrapper, RunState, ToolApprovalItem
from agents.run_context import _ApprovalRecord

from .pauses import Pause
from .values import Object

# The notes are the messages of an approval record that decides nothing, as those are saved with the state.
_NOTES = "witfold:calls"


@dataclass
class Note:
    """With neither a pause nor an output, it is of a call without arguments that is yet to begin."""

    tool: str
    key: str
    pause: Pause | None = None
    answer: Object | None = None
    # What the model is to get, and the full output, from the call's end until the SDK invokes the tool.
    output: str | list[Object] | None = None
    full: Object | None = None


class Notes:
    def __init__(self, context: RunContextWrapper[Any]) -> None:
        self._records = context._approvals

    @classmethod
    def beside(cls, item: ToolApprovalItem, state: RunState[Any, Any]) -> Self:
        """An interruption may come from an agent that is another's tool, and has a state of its own."""
        owner, _ = state._find_nested_approval_state(item) or (state, item)
        assert owner._context is not None
        return cls(owner._context)

    @property
    def _texts(self) -> dict[str, str]:
        return self._records.setdefault(_NOTES, _ApprovalRecord()).rejection_messages

    def get(self, call_id: str) -> Note | None:
        return Note(**json.loads(self._texts[call_id])) if call_id in self._texts else None

    def put(self, call_id: str, note: Note) -> None:
        self._texts[call_id] = json.dumps(vars(note))

    def take(self, call_id: str) -> Note | None:
        note = self.get(call_id)
        self._texts.pop(call_id, None)
        return note

    def decided(self, tool: str) -> dict[str, Note]:
        """The tool's calls that have been approved or rejected, by id, each with that as its answer."""
        found = {}
        for call_id in self._texts:
            records = self._deciding(call_id)
            if not records or not (note := self.get(call_id)) or note.tool != tool:
                continue
            reasons = [record.rejection_messages.get(call_id) for record in records if call_id in record.rejected]
            # A no outweighs whatever else was said, and an answer with terms outweighs a plain yes.
            if note.pause and reasons:
                note.answer = {"pause": note.pause["id"], "action": "decline", "reason": reasons[0]}
            elif note.pause and note.answer is None:
                note.answer = {"pause": note.pause["id"], "action": "approve"}
            elif reasons and note.output is None:
                continue
            found[call_id] = note
        return found

    def settle(self, call_id: str, note: Note) -> None:
        """Has the SDK invoke the tool for a call that has ended, and interrupt again for one that waits."""
        self.put(call_id, note)
        for record in self._deciding(call_id):
            record.rejected = [other for other in record.rejected if other != call_id]
            record.approved = [other for other in record.approved if other != call_id]
            record.rejection_messages.pop(call_id, None)
            if note.pause is None:
                record.approved.append(call_id)
            # Under a standing decision the SDK would not ask the tool, so no later wait could pause.
            record.default_decision = record.sticky_scope = record.sticky_rejection_message = None

    def drop_standing_approval(self, tool: str) -> None:
        """Under one, the SDK would invoke the tool without asking it, and so without a call."""
        for key, record in self._records.items():
            if record.default_decision and getattr(key, "tool_key", key) == tool:
                record.default_decision = record.sticky_scope = None

    def _deciding(self, call_id: str) -> list[_ApprovalRecord]:
        return [record for record in self._records.values() if call_id in (*record.approved, *record.rejected)]
