"""An engine with no hooks and no module: a prompt, a spinner, and chat completions at `$MODEL_URL`.

Its one tool waits for a file. Ctrl-C abandons a turn. `/use URL` changes its provider, and `/summarise` makes a
side request that the mock model can be scripted for.
"""

import contextlib
import json
import os
import threading
import time
import urllib.request

url = os.environ["MODEL_URL"]
working = threading.Event()
TOOLS = [{"type": "function", "function": {"name": "await_file"}}]


def spin():
    while working.wait():
        print(".", end="", flush=True)
        time.sleep(0.1)


def ask(messages, **more):
    body = {"model": "gpt-4o", "messages": messages, **more}
    with urllib.request.urlopen(f"{url}/chat/completions", json.dumps(body).encode()) as response:
        return json.load(response)["choices"][0]["message"]


def turn(messages):
    if messages[-1]["content"] == "/summarise":
        return ask(messages, tools=TOOLS, response_format={"type": "json_object"})["content"]
    ask(messages[-1:])  # a title
    while True:
        messages.append(answer := ask(messages, tools=TOOLS))
        if not answer.get("tool_calls"):
            return answer["content"]
        for call in answer["tool_calls"]:
            while not os.path.exists(json.loads(call["function"]["arguments"])):
                time.sleep(0.05)
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": "It is there."})


threading.Thread(target=spin, daemon=True).start()
history = []
while True:
    line = input("> ")
    if line.startswith("/use "):
        url = line.split()[1]
        continue
    history.append({"role": "user", "content": line})
    working.set()
    with contextlib.suppress(KeyboardInterrupt, OSError):
        print(turn(history))
    working.clear()
