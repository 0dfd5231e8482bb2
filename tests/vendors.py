"""Mocks of the vendors' servers, which search while asked to and then answer."""

import json

from helpers import ANSWER
from servers import Response

SEARCH = {"query": "ships at Aldport", "num_results": 3}


def openai(request, wants_search):
    if wants_search and request.body.get("tools"):
        call_id = f"call_{len(request.body['input'])}"
        item = {"type": "function_call", "call_id": call_id, "name": "search_articles"}
        item["arguments"] = json.dumps(SEARCH)
    else:
        text = {"type": "output_text", "text": ANSWER, "annotations": []}
        item = {"type": "message", "id": "msg_1", "role": "assistant", "content": [text]}
    return {"id": "resp_1", "model": "gpt-5.4", "output": [item]}


def anthropic(request, wants_search, before=(), text=ANSWER):
    """`before` holds the blocks that come first in the reply."""
    if "count_tokens" in request.path:
        return {"input_tokens": 1}
    block = {"type": "text", "text": text}
    if wants_search and request.body.get("tool_choice") != {"type": "none"}:
        call_id = f"toolu_{len(request.body['messages'])}"
        block = {"type": "tool_use", "id": call_id, "name": "search_articles", "input": SEARCH}
    usage = {"input_tokens": 5, "output_tokens": 5}
    message = {"id": "msg_1", "type": "message", "role": "assistant", "content": [], "usage": usage}
    stop = "tool_use" if block["type"] == "tool_use" else "end_turn"
    if not request.body.get("stream"):
        return message | {"model": request.body["model"], "content": [block], "stop_reason": stop}
    events = [("message_start", {"message": message | {"model": request.body["model"]}})]
    for index, content in enumerate([*before, block]):
        events.append(("content_block_start", {"index": index, "content_block": content}))
        events.append(("content_block_stop", {"index": index}))
    events.append(("message_delta", {"delta": {"stop_reason": stop}, "usage": usage}))
    stream = "".join(
        f"event: {name}\ndata: {json.dumps({'type': name} | data)}\n\n"
        for name, data in [*events, ("message_stop", {})]
    )
    return Response(stream.encode(), headers={"Content-Type": "text/event-stream"})


def prefix(body, messages):
    """What Anthropic binds a thinking block to. Marks for the cache don't count."""
    parts = [body.get("system"), body.get("tools") or None, body["messages"][:messages]]
    return json.loads(json.dumps(parts), object_hook=_as_bound)


def _as_bound(part):
    if part.get("type") == "text":
        return part["text"]
    if isinstance(part.get("content"), str):
        part["content"] = [part["content"]]
    return {key: value for key, value in part.items() if key != "cache_control"}


def binding_thinking(reply):
    """Return a mock that thinks, and rejects its thinking once anything before it has changed."""
    prefixes = []

    def respond(request):
        if "count_tokens" in request.path:
            return {"input_tokens": 1}
        for place, message in enumerate(request.body["messages"]):
            first = message["content"][0]
            is_thinking = isinstance(first, dict) and first["type"] == "thinking"
            if is_thinking and prefixes[int(first["signature"])] != prefix(request.body, place):
                return Response({"error": {"message": "The prefix has changed."}}, 400)
        thinking = {"type": "thinking", "thinking": "Hm.", "signature": str(len(prefixes))}
        prefixes.append(prefix(request.body, None))
        return reply(request, thinking)

    return respond


def google(request, wants_search):
    part = {"text": ANSWER}
    if wants_search and request.body.get("tools"):
        part = {"functionCall": {"name": "search_articles", "args": SEARCH}}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    usage = {"promptTokenCount": 5, "candidatesTokenCount": 5, "totalTokenCount": 10}
    reply = {"candidates": [candidate], "usageMetadata": usage}
    if "stream" not in request.path:
        return reply
    stream = f"data: {json.dumps(reply)}\n\n".encode()
    return Response(stream, headers={"Content-Type": "text/event-stream"})
