"""A scripted model, speaking Anthropic's, OpenAI's and Google's APIs on one loopback port.

A script is a list of turns. The server keeps no state: it counts the model's turns in a request, and plays the next.
"""

import base64
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "made-up-model-key"
#: What each turn reports, unless it says otherwise.
INPUT_TOKENS, OUTPUT_TOKENS = 10_000, 500
#: Each API's error for an empty account. Made up from reports; no real account gave them.
NO_CREDIT = {
    "anthropic": (400, {"type": "invalid_request_error", "message": "Your credit balance is too low."}),
    "openai": (
        429,
        {"type": "insufficient_quota", "code": "insufficient_quota", "message": "You exceeded your quota."},
    ),
    "google": (402, {"code": 402, "status": "RESOURCE_EXHAUSTED", "message": "Your prepayment credits are depleted."}),
}
#: Those that accounts.py stands in for.
HOSTS = (
    *(
        "api.anthropic.com",
        "platform.claude.com",
        "auth.openai.com",
        "chatgpt.com",
    ),
    *("oauth2.googleapis.com", "cloudcode-pa.googleapis.com"),
)


def web_token(expires, signature):
    claims = {"exp": int(expires), "https://api.openai.com/auth": {"chatgpt_account_id": "made-up-account"}}
    return f"e30.{base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip('=')}.{signature}"


def shell(*commands, tokens=INPUT_TOKENS):
    """A turn that runs these commands, side by side."""
    return {"commands": commands, "tokens": tokens}


def say(text):
    return {"text": text}


def subagent(*turns):
    """Claude Code only: a turn that asks for a background subagent, which plays these turns."""
    return {"subagent": turns}


def write(path, content):
    """Claude Code only: a turn that uses its own tool for writing a file."""
    return {"write": {"file_path": path, "content": content}}


def weekly_limit(resets_at):
    """Claude Code only: a subscription's refusal, with the headers that the program looks for."""
    return {"resets_at": int(resets_at.timestamp())}


def no_credit():
    return {"no_credit": True}


def anthropic(request, script):
    if "SUBAGENT-TASK" in json.dumps(request["messages"][0]):
        script = next(turn["subagent"] for turn in script if "subagent" in turn)
    number = sum(message["role"] == "assistant" for message in request["messages"])
    turn = script[min(number, len(script) - 1)] if request.get("tools") else say("A title")
    tool = "Bash" if any(tool["name"] == "Bash" for tool in request.get("tools", [])) else "bash"
    calls = [(tool, {"command": command, "description": "Work"}) for command in turn.get("commands", [])]
    if "subagent" in turn:
        task = {"description": "Work", "prompt": "SUBAGENT-TASK", "subagent_type": "general-purpose"}
        calls = [("Agent", task | {"run_in_background": True})]
    if "write" in turn:
        calls = [("Write", turn["write"])]
    blocks = [
        (
            {"type": "tool_use", "id": f"toolu_{len(script)}_{number}_{index}", "name": name, "input": {}},
            {"type": "input_json_delta", "partial_json": json.dumps(arguments)},
        )
        for index, (name, arguments) in enumerate(calls)
    ] or [({"type": "text", "text": ""}, {"type": "text_delta", "text": turn.get("text")})]
    message = {"id": f"msg_{len(script)}_{number}", "type": "message", "role": "assistant", "model": request["model"]}
    usage = {"input_tokens": turn.get("tokens", INPUT_TOKENS), "output_tokens": 0}
    events = [{"type": "message_start", "message": message | {"content": [], "usage": usage}}]
    for index, (block, delta) in enumerate(blocks):
        events += [
            {"type": "content_block_start", "index": index, "content_block": block},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    stop = {"stop_reason": "tool_use" if calls else "end_turn"}
    events.append({"type": "message_delta", "delta": stop, "usage": {"output_tokens": OUTPUT_TOKENS}})
    return turn, [*events, {"type": "message_stop"}]


def openai(request, script):
    calls = [item["call_id"] for item in request["input"] if item.get("type") == "function_call"]
    said = sum(item.get("role") == "assistant" for item in request["input"])
    number = len({call.split("_")[1] for call in calls}) + said
    turn = script[min(number, len(script) - 1)]
    # Unless it is told to wait longer, Codex goes on after ten seconds, with the command still running.
    codexes = {"login": False, "yield_time_ms": 30_000}
    is_opencode = any(tool.get("name") == "bash" for tool in request.get("tools", []))
    items = [
        {
            "type": "function_call",
            "call_id": f"call_{number}_{index}",
            "status": "completed",
            "name": "bash" if is_opencode else "exec_command",
            "arguments": json.dumps({"command": command} if is_opencode else {"cmd": command, **codexes}),
        }
        for index, command in enumerate(turn.get("commands", []))
    ] or [{"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": turn.get("text")}]}]
    tokens = turn.get("tokens", INPUT_TOKENS)
    usage = {"input_tokens": tokens, "output_tokens": OUTPUT_TOKENS, "total_tokens": tokens + OUTPUT_TOKENS}
    events = [{"type": "response.created", "response": {"id": f"resp_{number}"}}]
    for index, item in enumerate(items):
        item["id"] = f"item_{number}_{index}"
        events.append({"type": "response.output_item.added", "output_index": index, "item": item})
        if "text" in turn:
            events.append({"type": "response.output_text.delta", "item_id": item["id"], "delta": turn["text"]})
        events.append({"type": "response.output_item.done", "output_index": index, "item": item})
    return turn, [*events, {"type": "response.completed", "response": {"id": f"resp_{number}", "usage": usage}}]


def google(request, script):
    turn = script[min(sum(content["role"] == "model" for content in request["contents"]), len(script) - 1)]
    calls = [{"name": "run_shell_command", "args": {"command": command}} for command in turn.get("commands", [])]
    parts = [{"text": turn.get("text", "Working on it.")}, *({"functionCall": call} for call in calls)]
    tokens = turn.get("tokens", INPUT_TOKENS)
    usage = {"promptTokenCount": tokens, "candidatesTokenCount": OUTPUT_TOKENS}
    candidate = {"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}
    return turn, [{"candidates": [candidate], "usageMetadata": usage | {"totalTokenCount": tokens + OUTPUT_TOKENS}}]


def code_assist(request, script):
    """Google's API for a subscription, which wraps the other."""
    turn, events = google(request["request"], script)
    return turn, [{"response": event} for event in events]


APIS = {
    "/v1/messages": anthropic,
    "/responses": openai,
    "v1internal:streamGenerateContent": code_assist,
    ":streamGenerateContent": google,
}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        api = next((api for end, api in APIS.items() if self.path.partition("?")[0].endswith(end)), None)
        if api is None:
            return self.refuse(404, {"code": 404, "message": "Not found"})
        with self.server.record.open("a") as record:
            print(json.dumps(request), file=record)
        headers = (self.headers.get(name) for name in ("x-api-key", "x-goog-api-key", "Authorization"))
        key = next(filter(None, headers), "").removeprefix("Bearer ")
        if key.rpartition(".")[2] != KEY:
            # OpenAI repeats only the ends of a key. The other two stand for a gateway that repeats it all.
            shown = f"{key[:3]}***{key[-4:]}" if api is openai else key
            return self.refuse(401, {"type": "authentication_error", "code": 401, "message": f"Unknown key {shown}"})
        turn, events = api(request, self.server.script)
        if "no_credit" in turn:
            return self.refuse(*NO_CREDIT[api.__name__])
        if "resets_at" in turn:
            limit = {"status": "rejected", "reset": turn["resets_at"], "representative-claim": "seven_day"}
            headers = {f"anthropic-ratelimit-unified-{name}": str(value) for name, value in limit.items()}
            return self.refuse(429, {"type": "rate_limit_error", "message": "Rate limited."}, headers)
        lines = [(f"event: {e['type']}\n" if "type" in e else "") + f"data: {json.dumps(e)}\n\n" for e in events]
        return self.reply(200, "text/event-stream", "".join(lines))

    def refuse(self, status, error, headers=None):
        self.reply(status, "application/json", json.dumps({"type": "error", "error": error}), headers)

    def reply(self, status, kind, body, headers=None):
        self.send_response(status)
        for name, value in (headers or {}).items():
            self.send_header(name, value)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body.encode())))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


def serve(port, script, record):
    server = ThreadingHTTPServer(("127.0.0.1", port), Handler)
    server.script, server.record = script, record
    threading.Thread(target=server.serve_forever, daemon=True).start()
