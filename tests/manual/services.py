"""Mocks of OpenAI and of the Hugging Face hub, which answer what the manual asks of them."""

import hashlib
import json
import re
from urllib.parse import unquote, urlsplit

from helpers import ANSWER, CHECKS, NINE, nine_lines
from servers import Response

REVISION = "a" * 40
NEWS_FILE = "2025/08/20/articles.jsonl"
NEWS = json.dumps(
    {"source": "dw.com", "content": "Fog shut a port.", "date": "2025-08-20"}
).encode()


def openai(request):
    """Search once where the tool is offered, and then reply."""
    if request.path != "/v1/responses":
        return Response(status=404)
    items = request.body["input"]
    if isinstance(items, str):  # Inspect's probe for reasoning summaries
        items = [{"content": [{"text": items}]}]
    tools = {tool.get("name") for tool in request.body.get("tools") or []}
    if "search_articles" in tools and not any("call_id" in item for item in items):
        item = {"type": "function_call", "call_id": "call_1", "name": "search_articles"}
        item["arguments"] = json.dumps({"query": "latest figure", "num_results": 3})
    else:
        text = {"type": "output_text", "text": reply_to(items), "annotations": []}
        item = {"type": "message", "id": "msg_1", "role": "assistant", "content": [text]}
    usage = {
        "input_tokens": 700,
        "input_tokens_details": {"cached_tokens": 0},
        "output_tokens": 30,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": 730,
    }
    return {"id": "resp_1", "model": request.body["model"], "output": [item], "usage": usage}


def reply_to(items):
    texts = [part["text"] for item in items for part in item.get("content") or []]
    if texts[0].startswith("You write questions"):
        return json.dumps({"questions": [draft(json.loads(texts[1])["article"])]})
    if texts[0].startswith("You review"):
        return json.dumps(dict.fromkeys(CHECKS, True) | {"domain": "infrastructure and transport"})
    if texts[0].startswith("You group"):
        return json.dumps({"same_story": [], "same_quantity": []})
    if "P97.5" in texts[0]:
        return nine_lines(NINE)
    return ANSWER if "LOWER" in "".join(texts) else "150"


def draft(article):
    pier, ships = re.findall(r"\d+", article["text"])
    return {
        "question": f"How many ships will Pier {pier} serve?",
        "background": "The pier is in Aldport.",
        "resolution_criteria": "The port's own count decides.",
        "unit": "ships",
        "step": 1,
        "resolution_date": article["published"],
        "answer": ships,
        "sentence": article["text"],
    }


def hub(request):
    """Serve a data set of news that has one day."""
    path = unquote(urlsplit(request.path).path)
    if re.fullmatch(r"/api/datasets/[^/]+/[^/]+", path):
        return {"id": path.removeprefix("/api/datasets/"), "sha": REVISION}
    if path.endswith(f"/tree/{REVISION}/{NEWS_FILE[:7]}"):
        return [{"type": "file", "path": NEWS_FILE, "size": len(NEWS), "oid": "0"}]
    if path.endswith(f"/resolve/{REVISION}/{NEWS_FILE}"):
        etag = hashlib.sha1(NEWS).hexdigest()
        return Response(NEWS, headers={"X-Repo-Commit": REVISION, "ETag": f'"{etag}"'})
    return Response(status=404, headers={"X-Error-Code": "EntryNotFound"})
