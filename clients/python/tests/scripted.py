"""A model for each framework that makes the calls in its prompt, and then repeats their results.

Like some providers, it numbers its calls from `call_0` in every conversation and after every prompt.
"""

import json
from contextlib import asynccontextmanager

import agents
import pydantic_ai
from agents.testing import assistant_message, function_call
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from pydantic_ai.models.function import DeltaToolCall, FunctionModel

from examples import with_langgraph, with_openai_agents, with_pydantic_ai

FRAMEWORKS = ["pydantic_ai", "langgraph", "openai_agents"]

# All that any of these models has been sent in this process.
seen = []


def _next(prompt, results):
    """The next turn's calls, each as id, tool and arguments, or else the last message. `results` are by id."""
    made = 0
    for turn in json.loads(prompt):
        if made == len(results):
            return [(f"call_{made + place}", *call) for place, call in enumerate(turn)]
        made += len(turn)
    return json.dumps([results[id] for id in sorted(results)], default=lambda binary: binary.data_uri)


def _pydantic_reply(messages, info):
    seen.append(repr((messages, info)))
    parts = [part for message in messages for part in message.parts]
    start = max(place for place, part in enumerate(parts) if part.part_kind == "user-prompt")
    results = {part.tool_call_id: part.content for part in parts[start:] if part.part_kind == "tool-return"}
    step = _next(parts[start].content, results)
    if isinstance(step, str):
        return pydantic_ai.ModelResponse([pydantic_ai.TextPart(step)])
    return pydantic_ai.ModelResponse([pydantic_ai.ToolCallPart(tool, arguments, id) for id, tool, arguments in step])


async def _pydantic_stream(messages, info):
    for place, part in enumerate(_pydantic_reply(messages, info).parts):
        if part.part_kind == "text":
            yield part.content
        else:
            yield {place: DeltaToolCall(part.tool_name, part.args_as_json_str(), tool_call_id=part.tool_call_id)}


pydantic_model = FunctionModel(_pydantic_reply, stream_function=_pydantic_stream)


class LangChainModel(BaseChatModel):
    _llm_type = "scripted"

    def bind_tools(self, tools, **_):
        return self

    def _generate(self, messages, *_, **__):
        seen.append(repr(messages))
        start = max(place for place, message in enumerate(messages) if message.type == "human")
        results = {message.tool_call_id: message.content for message in messages[start:] if message.type == "tool"}
        step = _next(messages[start].content, results)
        if isinstance(step, str):
            return ChatResult(generations=[ChatGeneration(message=AIMessage(step))])
        calls = [{"id": id, "name": tool, "args": arguments} for id, tool, arguments in step]
        return ChatResult(generations=[ChatGeneration(message=AIMessage("", tool_calls=calls))])


class OpenAiModel(agents.Model):
    async def get_response(self, system_instructions, input, *_, **__):
        seen.append(repr(input))
        start = max(place for place, item in enumerate(input) if item.get("role") == "user")
        outputs = [item for item in input[start:] if item.get("type") == "function_call_output"]
        step = _next(input[start]["content"], {item["call_id"]: item["output"] for item in outputs})
        if isinstance(step, str):
            return agents.ModelResponse([assistant_message(step)], agents.Usage(), None)
        calls = [function_call(tool, arguments, call_id=id) for id, tool, arguments in step]
        return agents.ModelResponse(calls, agents.Usage(), None)

    def stream_response(self, *_, **__):
        raise NotImplementedError


@asynccontextmanager
async def assistant(framework, host, folder):
    """The framework's example, which keeps its state in the folder."""
    folder.mkdir(exist_ok=True)
    if framework == "pydantic_ai":
        yield with_pydantic_ai.Assistant(host, pydantic_model, folder)
    elif framework == "openai_agents":
        yield await with_openai_agents.Assistant.create(host, OpenAiModel(), folder)
    else:
        async with AsyncSqliteSaver.from_conn_string(str(folder / "checkpoints.db")) as saver:
            yield await with_langgraph.Assistant.create(host, LangChainModel(), saver, images=True)
