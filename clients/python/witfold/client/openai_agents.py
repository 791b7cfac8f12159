"""witfold's tools for the OpenAI Agents SDK. A wait of any kind is one of its interruptions."""

import asyncio
import uuid
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from agents import (
    AgentBase,
    FunctionTool,
    RunContextWrapper,
    RunResult,
    RunResultStreaming,
    RunState,
    Tool,
    ToolApprovalItem,
    ToolOutputImage,
    ToolOutputText,
    UserError,
    get_current_span,
)
from agents.tool import FunctionToolCustomDataContext
from agents.tool_context import ToolContext

from .agent_calls import AgentCall, Host, Step, definitions, key_for, on_host
from .model_view import Failure, Media
from .openai_state import Note, Notes
from .pauses import Answer, Pause, key_in
from .values import Object

__all__ = ["answer", "pauses", "witfold_tools"]

Context: TypeAlias = RunContextWrapper[Any]

_NO_OBJECT = Failure("invalid_input", "the arguments must be a JSON object, which is {} if there are none")


async def witfold_tools(
    host: Host,
    *,
    per_run: Callable[[Context], Host] | None = None,
    thread: Callable[[Context], str | None] = lambda _: None,
) -> list[Tool]:
    """The tools that `host` lists now. Their calls go to it too, or to the view that `per_run` picks."""
    listed = await on_host(host, definitions)
    return [_Calls(tool["name"], per_run or (lambda _: host), thread).as_tool(tool) for tool in listed]


def pauses(paused: RunResult | RunResultStreaming | RunState[Any, Any]) -> list[Pause]:
    """The interruptions that are witfold's waits."""
    state = paused if isinstance(paused, RunState) else paused.to_state()
    notes = (Notes.beside(item, state).get(item.call_id or "") for item in state.get_interruptions())
    return [note.pause for note in notes if note and note.pause]


def answer(state: RunState[Any, Any], *answers: Answer) -> RunState[Any, Any]:
    """Puts the answers into the state, which it returns. They go to the host when the run resumes."""
    by_key = {key_in(each["pause"]): each for each in answers}
    for item in filter(_is_witfolds, state.get_interruptions()):
        notes, call_id = Notes.beside(item, state), item.call_id or ""
        note = notes.get(call_id)
        if note is None:
            # The SDK itself interrupts for arguments that are no JSON object. Some providers send blank ones for {}.
            if not (item.arguments or "").strip():
                notes.put(call_id, Note(item.tool_name or "", _new_key(call_id)))
            state.approve(item)
        elif note.key in by_key:
            notes.put(call_id, replace(note, answer=dict(by_key.pop(note.key))))
            # This only marks the call as decided. What goes to the host is in the note.
            state.approve(item)
    if by_key:
        raise UserError(f"this state has no such pause: {', '.join(each['pause'] for each in by_key.values())}")
    return state


def _new_key(call_id: str) -> str:
    """The SDK has no id for a run or a turn, so the call's note keeps this."""
    return key_for(call_id, uuid.uuid4())


class _Tool(FunctionTool):
    """Tells witfold's tools from an agent's others."""


def _is_witfolds(item: ToolApprovalItem) -> bool:
    return any(isinstance(tool, _Tool) and tool.name == item.tool_name for tool in item.agent.tools)


@dataclass(frozen=True)
class _Calls:
    """The SDK can pause only before it invokes a tool. So the call is made when it asks whether to pause."""

    tool: str
    host_for: Callable[[Context], Host]
    thread_for: Callable[[Context], str | None]

    def as_tool(self, definition: Object) -> Tool:
        return _Tool(
            name=self.tool,
            description=definition["description"],
            params_json_schema=definition["parameters"],
            strict_json_schema=definition.get("strict", False),
            is_enabled=self.send_answers,
            needs_approval=self.begin,
            on_invoke_tool=self.output,
            custom_data_extractor=self.full_output,
        )

    async def begin(self, context: Context, arguments: Object, call_id: str) -> bool:
        notes = Notes(context)
        note = notes.get(call_id) or await self._begin(context, AgentCall(call_id, _new_key(call_id)), arguments)
        notes.put(call_id, note)
        return note.pause is not None

    async def _begin(self, context: Context, call: AgentCall, arguments: Object) -> Note:
        step = await call.begin_with_task(self.host_for(context), self.tool, arguments, self.thread_for(context))
        return self._note(call, step)

    async def send_answers(self, context: Context, agent: AgentBase[Any]) -> bool:
        """Whether the tool is enabled is all that the SDK asks before it acts on an approval or a rejection."""
        self._refuse_late_gates(agent)
        # It also asks when it only loads a state. A run always has these spans, even with tracing off.
        if (span := get_current_span()) and span.span_data.type in ("agent", "turn"):
            notes = Notes(context)
            await asyncio.gather(*(self._go_on(context, *decided) for decided in notes.decided(self.tool).items()))
            notes.drop_standing_approval(self.tool)
        return True

    def _refuse_late_gates(self, agent: AgentBase[Any]) -> None:
        own = (tool for tool in agent.tools if isinstance(tool, _Tool) and tool.is_enabled == self.send_answers)
        if any(tool.tool_input_guardrails or tool.needs_approval != self.begin for tool in own):
            raise UserError(
                f"{self.tool} cannot have input guardrails or its own `needs_approval`, as it is called when the SDK "
                "asks whether to pause; restrict it in witfold's policy"
            )

    async def _go_on(self, context: Context, call_id: str, note: Note) -> None:
        call, answers = AgentCall(call_id, note.key), [note.answer]
        if note.pause:
            note = self._note(call, await on_host(self.host_for(context), lambda host: call.go_on(host, answers)))
        elif note.output is None:
            note = await self._begin(context, call, {})
        Notes(context).settle(call_id, note)

    def _note(self, call: AgentCall, step: Step) -> Note:
        if isinstance(step, dict):
            return Note(self.tool, call.key, pause=step)
        if isinstance(step, Failure):
            return Note(self.tool, call.key, output=step.text)
        output = [_part(part) for part in step.parts] if step.text is None else step.text
        return Note(self.tool, call.key, output=output, full=step.full)

    async def output(self, context: ToolContext[Any], _: str) -> str | list[Object]:
        note = Notes(context).get(context.tool_call_id)
        if note is None:
            return _NO_OBJECT.text
        if note.output is None:
            raise UserError(f"{self.tool} was invoked while it waits; leave its `is_enabled` as witfold has set it")
        return note.output

    def full_output(self, call: FunctionToolCustomDataContext) -> Object | None:
        note = Notes(call.tool_context).take(call.tool_context.tool_call_id)
        return note.full if note else None


def _part(part: str | Media) -> Object:
    if isinstance(part, Media) and part.is_image:
        return ToolOutputImage(image_url=f"data:{part.mime_type};base64,{part.base64}").model_dump(exclude_none=True)
    return ToolOutputText(text=part if isinstance(part, str) else part.as_note()).model_dump()
