#!/usr/bin/python3
"""A stand-in for a model provider, which has a real agent make a fixed list of tool calls.

    mock_model.py PORT TRANSCRIPT ITEM...

An item is a shell command, or one of these JSON lists:

    ["read", PATH], ["edit", PATH, OLD, NEW]   the agent's own tools
    ["together", COMMAND...]                   shell calls in one answer
    ["say", TEXT]                              ends the turn with these words
    ["prompt", TEXT]                           the items that follow answer the prompt with that text

Agents resend the whole conversation with each request, so the number of tool results in a request
says which item is due. What each call printed is appended to TRANSCRIPT as a line of JSON.
With MOCK_CERTIFICATE it speaks TLS, and with MOCK_KEY it answers 401 unless a header has that key.
MOCK_ADDRESS is where it listens.
"""

import json
import os
import ssl
import sys
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

CLOSING_WORDS = "The script is complete."
COMMAND_PARAMETER = {
    "exec_command": "cmd",
    "Bash": "command",
    "bash": "command",
    "run_shell_command": "command",
}


@dataclass
class Call:
    id: str
    tool: str
    arguments: dict


def own_tool(tools, kind, path, old="", new=""):
    """The name and arguments of the agent's tool that reads or edits a file."""
    if "exec_command" in tools:
        patch = f"*** Begin Patch\n*** Update File: {path}\n@@\n-{old}\n+{new}\n*** End Patch"
        return "exec_command", {"cmd": f"cat {path}" if kind == "read" else f"apply_patch <<'E'\n{patch}\nE"}
    snake = {"file_path": path, "old_string": old, "new_string": new}
    if "Bash" in tools:
        return ("Read", {"file_path": path}) if kind == "read" else ("Edit", snake)
    if "run_shell_command" in tools:
        return (
            ("read_file", {"file_path": path})
            if kind == "read"
            else ("replace", {**snake, "instruction": new})
        )
    if "todowrite" in tools:
        return kind, {"filePath": path, **({"oldString": old, "newString": new} if kind == "edit" else {})}
    return kind, {"path": path, **({"edits": [{"oldText": old, "newText": new}]} if kind == "edit" else {})}


def plain(content):
    if isinstance(content, str):
        return content
    if isinstance(content, list):
        return "".join(plain(piece) for piece in content)
    return content.get("text") or content.get("output") or json.dumps(content)


class OpenAI:
    """The Responses API."""

    route = "/responses"

    @staticmethod
    def tools(request):
        return [tool.get("name") for tool in request.get("tools", [])]

    @staticmethod
    def results(request):
        return [item["output"] for item in request["input"] if item.get("type") == "function_call_output"]

    @staticmethod
    def events(request, calls, text):
        items = [
            {"type": "function_call", "call_id": c.id, "name": c.tool, "arguments": json.dumps(c.arguments)}
            for c in calls
        ]
        words = {"type": "output_text", "text": text}
        response = {"id": f"response_{len(request['input'])}"}
        yield {"type": "response.created", "response": response}
        for index, item in enumerate(items or [{"type": "message", "role": "assistant", "content": [words]}]):
            yield {"type": "response.output_item.done", "output_index": index, "item": item}
        yield {"type": "response.completed", "response": response}


class Anthropic:
    """The Messages API."""

    route = "/messages"
    tools = OpenAI.tools

    @staticmethod
    def results(request):
        turns = [turn["content"] for turn in request["messages"] if not isinstance(turn["content"], str)]
        return [
            block.get("content", "") for turn in turns for block in turn if block["type"] == "tool_result"
        ]

    @staticmethod
    def events(request, calls, text):
        blocks = [
            (
                {"type": "tool_use", "id": call.id, "name": call.tool, "input": {}},
                {"type": "input_json_delta", "partial_json": json.dumps(call.arguments)},
            )
            for call in calls
        ] or [({"type": "text", "text": ""}, {"type": "text_delta", "text": text})]
        usage = {"input_tokens": 10, "output_tokens": 10}
        head = {"id": f"message_{len(request['messages'])}", "type": "message", "model": request["model"]}
        yield {
            "type": "message_start",
            "message": {**head, "role": "assistant", "content": [], "usage": usage},
        }
        for index, (opening, rest) in enumerate(blocks):
            yield {"type": "content_block_start", "index": index, "content_block": opening}
            yield {"type": "content_block_delta", "index": index, "delta": rest}
            yield {"type": "content_block_stop", "index": index}
        reason = "tool_use" if calls else "end_turn"
        yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}
        yield {"type": "message_stop"}


class Gemini:
    route = ":streamGenerateContent"

    @staticmethod
    def tools(request):
        groups = [group.get("functionDeclarations", []) for group in request.get("tools", [])]
        return [function["name"] for group in groups for function in group]

    @staticmethod
    def results(request):
        parts = [part for turn in request["contents"] for part in turn["parts"]]
        return [part["functionResponse"]["response"] for part in parts if "functionResponse" in part]

    @staticmethod
    def events(request, calls, text):
        parts = [{"functionCall": {"name": call.tool, "args": call.arguments}} for call in calls]
        content = {"role": "model", "parts": parts or [{"text": text}]}
        yield {"candidates": [{"finishReason": "STOP", "content": content}]}


class Provider(ThreadingHTTPServer):
    def __init__(self, port, transcript, items):
        super().__init__((os.environ.get("MOCK_ADDRESS", "127.0.0.1"), port), Exchange)
        self.transcript = transcript
        self.items = [json.loads(item) if item.startswith('["') else ["together", item] for item in items]

    def finish_request(self, request, address):
        if "MOCK_CERTIFICATE" in os.environ:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(os.environ["MOCK_CERTIFICATE"])
            request = context.wrap_socket(request, server_side=True)
        super().finish_request(request, address)

    def due_item(self, conversation, done):
        """The first item without a result, among those whose prompt has been given."""
        asked = True
        for kind, *words in self.items:
            if kind == "prompt":
                asked = words[0] in conversation
            elif asked and done <= 0:
                return kind, words
            elif asked:
                done -= len(words) if kind == "together" else 1
        return "say", [CLOSING_WORDS]

    def due_answer(self, api, request):
        """The calls to make, and the words to say if there is none. Notes the latest result.
        Requests without a shell tool, such as for a title, get no call."""
        tools = api.tools(request)
        shells = [name for name in tools if name in COMMAND_PARAMETER]
        if not shells:
            return [], CLOSING_WORDS
        results = api.results(request)
        step = len(results)
        if results:
            with open(self.transcript, "a") as transcript:
                transcript.write(json.dumps({"step": step - 1, "output": plain(results[-1])}) + "\n")
        kind, words = self.due_item(json.dumps(request), step)
        if kind == "say":
            return [], words[0]
        if kind != "together":
            return [Call(f"call_{step}", *own_tool(tools, kind, *words))], ""
        parameter = COMMAND_PARAMETER[shells[0]]
        return [Call(f"call_{step + i}", shells[0], {parameter: word}) for i, word in enumerate(words)], ""


class Exchange(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        route = self.path.split("?")[0]
        api = next((api for api in (OpenAI, Anthropic, Gemini) if route.endswith(api.route)), None)
        if api is None:
            return self.send_error(404)
        if os.environ.get("MOCK_KEY", "") not in str(self.headers):
            return self.send_error(401)
        request = json.loads(body)
        stream = b""
        for event in api.events(request, *self.server.due_answer(api, request)):
            if "type" in event:
                stream += f"event: {event['type']}\n".encode()
            stream += f"data: {json.dumps(event)}\n\n".encode()
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Content-Length", str(len(stream)))
        self.end_headers()
        self.wfile.write(stream)


if __name__ == "__main__":
    provider = Provider(int(sys.argv[1]), sys.argv[2], sys.argv[3:])
    print("listening", flush=True)
    provider.serve_forever()
