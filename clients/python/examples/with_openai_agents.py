"""An OpenAI Agents SDK assistant for many tenants, whose runs can pause for a person and outlast the program.

Whoever calls it must know that the thread is the tenant's.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Self, TypedDict

from agents import Agent, Model, Runner, RunState
from witfold.client import Answer, AsyncWitfold, Pause
from witfold.client.openai_agents import answer, pauses, witfold_tools


class Customer(TypedDict):
    tenant: str
    thread: int


@dataclass
class Assistant:
    agent: Agent[Customer]
    folder: Path

    @classmethod
    async def create(cls, host: AsyncWitfold, model: Model | str, folder: Path) -> Self:
        tools = await witfold_tools(
            host,
            per_run=lambda run: host.tenant(run.context["tenant"]),
            thread=lambda run: str(run.context["thread"]),
        )
        return cls(Agent("assistant", model=model, tools=tools), folder)

    async def say(self, tenant: str, thread: int, text: str) -> str | list[Pause]:
        return await self._run(thread, text, Customer(tenant=tenant, thread=thread))

    async def resume(self, tenant: str, thread: int, answers: list[Answer]) -> str | list[Pause]:
        saved = (self.folder / f"{thread}.json").read_text()
        state = await RunState.from_string(self.agent, saved, context_override=Customer(tenant=tenant, thread=thread))
        return await self._run(thread, answer(state, *answers), None)

    async def _run(self, thread: int, input: str | RunState[Customer], context: Customer | None) -> str | list[Pause]:
        result = await Runner.run(self.agent, input, context=context)
        # The SDK also interrupts for blank or malformed arguments, which need no person.
        while result.interruptions and not pauses(result):
            result = await Runner.run(self.agent, answer(result.to_state()))
        if not result.interruptions:
            return str(result.final_output)
        (self.folder / f"{thread}.json").write_text(result.to_state().to_string())
        return pauses(result)
