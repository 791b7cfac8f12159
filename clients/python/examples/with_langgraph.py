"""A LangGraph assistant for many tenants, whose conversations can pause for a person and outlast the program.

Whoever calls it must know that the thread is the tenant's.
"""

from dataclasses import dataclass
from typing import Any, Self

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Command
from witfold.client import Answer, AsyncWitfold, Pause
from witfold.client.langgraph import async_witfold_tools


@dataclass
class Customer:
    tenant: str


@dataclass
class Assistant:
    graph: CompiledStateGraph[Any, Customer, Any, Any]

    @classmethod
    async def create(
        cls, host: AsyncWitfold, model: BaseChatModel | str, saver: BaseCheckpointSaver[Any], images: bool = False
    ) -> Self:
        tools = await async_witfold_tools(host, per_run=lambda run: host.tenant(run.context.tenant), images=images)
        return cls(create_agent(model, tools, context_schema=Customer, checkpointer=saver))

    async def say(self, tenant: str, thread: int, text: str) -> str | list[Pause]:
        return await self._run(tenant, thread, {"messages": [("user", text)]})

    async def resume(self, tenant: str, thread: int, answers: list[Answer]) -> str | list[Pause]:
        state = await self.graph.aget_state(config_of(thread))
        given = {answer["pause"]: answer for answer in answers}
        resume = {each.id: given[each.value["id"]] for each in state.interrupts if each.value["id"] in given}
        return await self._run(tenant, thread, Command(resume=resume) if resume else None)

    async def _run(self, tenant: str, thread: int, input: Any) -> str | list[Pause]:
        result = await self.graph.ainvoke(input, config_of(thread), context=Customer(tenant), durability="sync")
        return [each.value for each in result.get("__interrupt__", [])] or str(result["messages"][-1].text)


def config_of(thread: int) -> RunnableConfig:
    return {"configurable": {"thread_id": str(thread)}}
