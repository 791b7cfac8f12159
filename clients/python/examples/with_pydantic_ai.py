"""A Pydantic AI assistant for many tenants, whose conversations can pause for a person and outlast the program.

Whoever calls it must know that the thread is the tenant's.
"""

from pathlib import Path

from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults, ModelMessagesTypeAdapter
from pydantic_ai.models import Model
from witfold.client import Answer, AsyncWitfold, Pause
from witfold.client.pydantic_ai import WitfoldTools, answer, pauses


class Assistant:
    def __init__(self, host: AsyncWitfold, model: Model | str, folder: Path) -> None:
        self.folder = folder
        self.agent: Agent[str, str | DeferredToolRequests] = Agent(
            model,
            deps_type=str,
            output_type=[str, DeferredToolRequests],
            capabilities=[WitfoldTools[str](lambda run: host.tenant(run.deps))],
        )

    async def say(self, tenant: str, thread: int, text: str) -> str | list[Pause]:
        return await self._run(tenant, thread, text, None)

    async def resume(self, tenant: str, thread: int, answers: list[Answer]) -> str | list[Pause]:
        return await self._run(tenant, thread, None, answer(*answers))

    async def _run(
        self, tenant: str, thread: int, text: str | None, results: DeferredToolResults | None
    ) -> str | list[Pause]:
        saved = self.folder / f"{thread}.json"
        history = ModelMessagesTypeAdapter.validate_json(saved.read_bytes()) if saved.exists() else []
        result = await self.agent.run(text, deps=tenant, message_history=history, deferred_tool_results=results)
        saved.write_bytes(result.all_messages_json())
        return result.output if isinstance(result.output, str) else pauses(result.output)
