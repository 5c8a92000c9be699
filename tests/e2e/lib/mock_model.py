#!/usr/bin/python3
"""A stand-in for a model provider, which has a real agent run a fixed list of shell commands.

    mock_model.py PORT TRANSCRIPT COMMAND...

Agents resend the whole conversation with each request, so the number of tool results in a request
says which command is due. What each command printed is appended to TRANSCRIPT as a line of JSON.
"""

import json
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
    def events(request, call):
        if call:
            arguments = json.dumps(call.arguments)
            item = {"type": "function_call", "call_id": call.id, "name": call.tool, "arguments": arguments}
        else:
            words = {"type": "output_text", "text": CLOSING_WORDS}
            item = {"type": "message", "role": "assistant", "content": [words]}
        response = {"id": f"response_{len(request['input'])}"}
        yield {"type": "response.created", "response": response}
        yield {"type": "response.output_item.done", "output_index": 0, "item": item}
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
    def events(request, call):
        if call:
            opening = {"type": "tool_use", "id": call.id, "name": call.tool, "input": {}}
            rest = {"type": "input_json_delta", "partial_json": json.dumps(call.arguments)}
        else:
            opening = {"type": "text", "text": ""}
            rest = {"type": "text_delta", "text": CLOSING_WORDS}
        usage = {"input_tokens": 10, "output_tokens": 10}
        head = {"id": f"message_{len(request['messages'])}", "type": "message", "model": request["model"]}
        yield {
            "type": "message_start",
            "message": {**head, "role": "assistant", "content": [], "usage": usage},
        }
        yield {"type": "content_block_start", "index": 0, "content_block": opening}
        yield {"type": "content_block_delta", "index": 0, "delta": rest}
        yield {"type": "content_block_stop", "index": 0}
        reason = "tool_use" if call else "end_turn"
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
    def events(request, call):
        part = (
            {"functionCall": {"name": call.tool, "args": call.arguments}} if call else {"text": CLOSING_WORDS}
        )
        yield {"candidates": [{"finishReason": "STOP", "content": {"role": "model", "parts": [part]}}]}


class Provider(ThreadingHTTPServer):
    def __init__(self, port, transcript, commands):
        super().__init__(("127.0.0.1", port), Exchange)
        self.transcript = transcript
        self.commands = commands

    def due_call(self, api, request):
        """Notes the latest result. Requests without a shell tool, such as for a title, get no call."""
        shells = [name for name in api.tools(request) if name in COMMAND_PARAMETER]
        if not shells:
            return None
        results = api.results(request)
        step = len(results)
        if results:
            with open(self.transcript, "a") as transcript:
                transcript.write(json.dumps({"step": step - 1, "output": plain(results[-1])}) + "\n")
        if step >= len(self.commands):
            return None
        return Call(f"call_{step}", shells[0], {COMMAND_PARAMETER[shells[0]]: self.commands[step]})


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
        request = json.loads(body)
        stream = b""
        for event in api.events(request, self.server.due_call(api, request)):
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
