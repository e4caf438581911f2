"""The four APIs, as their providers document them: what each demands of a request, and how it lays out a reply. Nothing
here shares code with the relay, so the two can disagree."""

import json
from dataclasses import dataclass, field

SIGNATURE = "c2lnbmVk"  # Each provider wants some such thing sent back with the model's earlier turns.


def halved(text):
    return [text[: len(text) // 2], text[len(text) // 2 :]]


@dataclass
class Said:
    """A reply, and what it is billed as. `cached` is a part of `input`, and `reasoning` of `output`."""

    text: str = "Hello there."
    tool: tuple | None = None  # Name and arguments.
    input: int | None = None
    cached: int = 0
    output: int = 7
    reasoning: int = 0
    has_usage: bool = True
    thought: str = ""  # The reasoning that is shown.
    model: str = "m"  # The name under which it answers.
    written: int = 0  # A part of `input` that goes into Anthropic's cache, like the next.
    written_1h: int = 0
    call_id: str = field(default="call_1", repr=False)

    @property
    def halves(self):
        return halved(self.text)

    @property
    def arguments(self):
        return json.dumps(self.tool[1])


class BadRequestError(Exception):
    pass


def require(condition, message):
    if not condition:
        raise BadRequestError(message)


def named(kind, **fields):
    return {"type": kind, **fields}


class Chat:
    name, provider, path, count_path = "openai-chat", "openai", "/v1/chat/completions", None

    def request(self, text="Hi", cap=None):
        body = {"model": "m", "messages": [{"role": "user", "content": text}]}
        return body | ({"max_completion_tokens": cap} if cap else {})

    def cap(self, body):
        return body.get("max_completion_tokens", body.get("max_tokens"))

    def results(self, body):
        calls = {call["id"] for message in body["messages"] for call in message.get("tool_calls", [])}
        found = [message for message in body["messages"] if message["role"] == "tool"]
        require({message["tool_call_id"] for message in found} == calls, "each tool call needs its result")
        return [message["content"] for message in found]

    def usage(self, said):
        return {
            "prompt_tokens": said.input,
            "completion_tokens": said.output,
            "total_tokens": said.input + said.output,
            "prompt_tokens_details": {"cached_tokens": said.cached},
            "completion_tokens_details": {"reasoning_tokens": said.reasoning},
        }

    def whole(self, said):
        message = {"role": "assistant", "content": said.text, "refusal": None, "annotations": []}
        message |= {"reasoning": said.thought} if said.thought else {}
        if said.tool:
            function = {"name": said.tool[0], "arguments": said.arguments}
            message["tool_calls"] = [named("function", id=said.call_id, function=function)]
        choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if said.tool else "stop"}
        reply = {"id": "c", "object": "chat.completion", "created": 1, "model": said.model, "choices": [choice]}
        return reply | ({"usage": self.usage(said)} if said.has_usage else {})

    def events(self, said, body):
        head = {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": said.model}

        def chunk(delta, end=None):
            return head | {"choices": [{"index": 0, "delta": delta, "finish_reason": end}], "usage": None}

        yield from (chunk({"reasoning": half}) for half in halved(said.thought) if half)
        yield from (chunk({"role": "assistant", "content": half}) for half in said.halves)
        if said.tool:
            start = named("function", index=0, id=said.call_id, function={"name": said.tool[0], "arguments": ""})
            yield chunk({"tool_calls": [start]})
            yield chunk({"tool_calls": [{"index": 0, "function": {"arguments": said.arguments}}]})
        yield chunk({}, "tool_calls" if said.tool else "stop")
        if said.has_usage and body.get("stream_options", {}).get("include_usage"):
            yield head | {"choices": [], "usage": self.usage(said)}
        yield "[DONE]"


class Responses:
    name, provider, path, count_path = "openai-responses", "openai", "/v1/responses", "/v1/responses/input_tokens"

    def request(self, text="Hi", cap=None):
        body = {"model": "m", "input": [{"role": "user", "content": text}]}
        return body | ({"max_output_tokens": cap} if cap else {})

    def cap(self, body):
        require(body.get("max_output_tokens", 16) >= 16, "max_output_tokens is below 16")
        return body.get("max_output_tokens")

    def results(self, body):
        items = [] if isinstance(body["input"], str) else body["input"]

        def each(kind, key):
            return [item[key] for item in items if item.get("type") == kind]

        calls = each("function_call", "call_id")
        require(calls == each("function_call_output", "call_id"), "each tool call needs its result")
        require(each("reasoning", "encrypted_content") == [SIGNATURE] * len(calls), "a call lacks its reasoning")
        return each("function_call_output", "output")

    def whole(self, said):
        part = named("output_text", text=said.text, annotations=[])
        output = [named("message", id="msg_1", role="assistant", status="completed", content=[part])]
        if said.tool or said.thought:
            summary = [named("summary_text", text=said.thought)] if said.thought else []
            output.append(named("reasoning", id="rs_1", summary=summary, encrypted_content=SIGNATURE))
        if said.tool:
            call = {"call_id": said.call_id, "name": said.tool[0], "arguments": said.arguments}
            output.append(named("function_call", id="fc_1", status="completed", **call))
        usage = {
            "input_tokens": said.input,
            "output_tokens": said.output,
            "total_tokens": said.input + said.output,
            "input_tokens_details": {"cached_tokens": said.cached},
            "output_tokens_details": {"reasoning_tokens": said.reasoning},
        }
        reply = {"id": "resp_1", "object": "response", "model": said.model, "status": "completed", "output": output}
        return reply | {"created_at": 1, "usage": usage if said.has_usage else None}

    def events(self, said, _body):
        whole = self.whole(said)
        yield named("response.created", response=whole | {"status": "in_progress", "output": [], "usage": None})
        for index, item in enumerate(whole["output"]):
            at = {"output_index": index, "item_id": item["id"], "content_index": 0}
            is_text = item["type"] == "message"
            yield named("response.output_item.added", item=item | ({"content": []} if is_text else {}), **at)
            if is_text:
                yield named("response.content_part.added", part=item["content"][0] | {"text": ""}, **at)
                yield from (named("response.output_text.delta", delta=half, **at) for half in said.halves)
            for part in item.get("summary", []):
                at["summary_index"] = 0
                yield named("response.reasoning_summary_part.added", part=part | {"text": ""}, **at)
                yield from (
                    named("response.reasoning_summary_text.delta", delta=half, **at) for half in halved(part["text"])
                )
            yield named("response.output_item.done", item=item, **at)
        yield named("response.completed", response=whole)


class Messages:
    name, provider, path, count_path = "anthropic-messages", "anthropic", "/v1/messages", "/v1/messages/count_tokens"

    def request(self, text="Hi", cap=None):
        return {"model": "m", "messages": [{"role": "user", "content": text}]} | ({"max_tokens": cap} if cap else {})

    def cap(self, body):
        require("max_tokens" in body, "max_tokens is required")
        budget = body.get("thinking", {}).get("budget_tokens")
        require(budget is None or 1024 <= budget < body["max_tokens"], "the thinking budget is out of range")
        return body["max_tokens"]

    def results(self, body):
        lists = [message["content"] for message in body["messages"] if isinstance(message["content"], list)]

        def each(kind, key):
            return [block[key] for blocks in lists for block in blocks if block["type"] == kind]

        calls = each("tool_use", "id")
        require(calls == each("tool_result", "tool_use_id"), "each tool call needs its result")
        require(each("thinking", "signature") == [SIGNATURE] * len(calls), "a call lacks its thinking")
        return each("tool_result", "content")

    def whole(self, said):
        content = [named("text", text=said.text, citations=None)]
        if said.tool or said.thought:
            content.insert(0, named("thinking", thinking=said.thought or "Hm.", signature=SIGNATURE))
        if said.tool:
            content.append(named("tool_use", id=said.call_id, name=said.tool[0], input=said.tool[1]))
        usage = {
            "input_tokens": said.input - said.cached - said.written - said.written_1h,
            "cache_read_input_tokens": said.cached,
            "cache_creation_input_tokens": said.written + said.written_1h,
            "cache_creation": {"ephemeral_5m_input_tokens": said.written, "ephemeral_1h_input_tokens": said.written_1h},
            "output_tokens": said.output,
        }
        reply = named("message", id="msg_1", role="assistant", model=said.model, content=content)
        reply["stop_reason"] = "tool_use" if said.tool else "end_turn"
        return reply | ({"usage": usage} if said.has_usage else {})

    def events(self, said, _body):
        whole = self.whole(said)
        first = {"usage": whole["usage"] | {"output_tokens": 1}} if said.has_usage else {}
        yield named("message_start", message=whole | {"content": [], "stop_reason": None} | first)
        yield named("ping")
        for index, block in enumerate(whole["content"]):
            empty, deltas = {}, []
            if block["type"] == "text":
                empty, deltas = {"text": ""}, [named("text_delta", text=half) for half in said.halves]
            elif block["type"] == "thinking":
                empty, deltas = (
                    {"thinking": ""},
                    [named("thinking_delta", thinking=half) for half in halved(block["thinking"])],
                )
                deltas.append(named("signature_delta", signature=SIGNATURE))
            elif block["type"] == "tool_use":
                empty, deltas = {"input": {}}, [named("input_json_delta", partial_json=said.arguments)]
            yield named("content_block_start", index=index, content_block=block | empty)
            yield from (named("content_block_delta", index=index, delta=delta) for delta in deltas)
            yield named("content_block_stop", index=index)
        last = {"usage": {"input_tokens": None, "output_tokens": said.output}} if said.has_usage else {}
        yield named("message_delta", delta={"stop_reason": whole["stop_reason"]}, **last)
        yield named("message_stop")


class Gemini:
    name, provider = "gemini", "gemini"
    path, count_path = "/v1beta/models/m:generateContent", "/v1beta/models/m:countTokens"
    stream_path = "/v1beta/models/m:streamGenerateContent?alt=sse"

    def request(self, text="Hi", cap=None):
        body = {"contents": [{"role": "user", "parts": [{"text": text}]}]}
        return body | ({"generationConfig": {"maxOutputTokens": cap}} if cap else {})

    def cap(self, body):
        return body.get("generationConfig", {}).get("maxOutputTokens")

    def results(self, body):
        parts = [part for content in body["contents"] for part in content["parts"]]
        signatures = [part.get("thoughtSignature") for part in parts if "functionCall" in part]
        found = [part["functionResponse"]["response"]["output"] for part in parts if "functionResponse" in part]
        require(signatures == [SIGNATURE] * len(found), "each call needs its signature and its result")
        return found

    def _reply(self, said, text, last):
        parts = [{"text": said.thought, "thought": True}] if said.thought and last else []
        parts.append({"text": text})
        if said.tool and last:
            parts.append({"functionCall": {"name": said.tool[0], "args": said.tool[1]}, "thoughtSignature": SIGNATURE})
        output, reasoning = (said.output, said.reasoning) if last else (1, 0)
        usage = {
            "promptTokenCount": said.input,
            "cachedContentTokenCount": said.cached,
            "candidatesTokenCount": output - reasoning,
            "thoughtsTokenCount": reasoning,
            "totalTokenCount": said.input + output,
        }
        candidate = {"content": {"role": "model", "parts": parts}} | ({"finishReason": "STOP"} if last else {})
        return {"candidates": [candidate], "modelVersion": said.model} | (
            {"usageMetadata": usage} if said.has_usage else {}
        )

    def whole(self, said):
        return self._reply(said, said.text, last=True)

    def events(self, said, _body):
        yield self._reply(said, said.halves[0], last=False)
        yield self._reply(said, said.halves[1], last=True)


CHAT, RESPONSES, MESSAGES, GEMINI = DIALECTS = (Chat(), Responses(), Messages(), Gemini())
