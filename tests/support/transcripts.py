"""Writes transcripts in each engine's format, with the fields that the pinned versions write, and an agent's state.

They have only the records that a recap uses, so for their size they take longer to read than real ones.
"""

import itertools
import json
import sqlite3
from datetime import UTC, datetime

import msgspec

from inview.config.team import Agent, Team
from inview.workers.state.stints import Stint, StintList

CONVERSATION = "0b961a38-272b-41f2-8111-79a0004bf134"


class Transcript:
    """Each method adds the records of one step, at `self.at`, and moves that on."""

    name = f"{CONVERSATION}.jsonl"

    def __init__(self, folder, at, cwd, step=1.0):
        self.path, self.at, self.cwd, self._step = folder / self.name, at, str(cwd), step
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.noted, self.size, self._numbers = str(self.path), 0, itertools.count()
        self.open()

    def open(self):
        self.file = self.path.open("ab")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.file.close()

    def id(self):
        return f"{int(self.at):08x}-0784-4979-8642-{next(self._numbers):012x}"

    def tick(self):
        self.at += self._step
        return datetime.fromtimestamp(self.at, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")

    def add(self, record):
        self.size += self.file.write(json.dumps(record, separators=(",", ":")).encode() + b"\n")


class Claude(Transcript):
    def _add(self, kind, message, **fields):
        head = {"parentUuid": self.id(), "isSidechain": False, "type": kind, "message": {"role": kind, **message}}
        tail = {"userType": "external", "entrypoint": "cli", "cwd": self.cwd, "sessionId": CONVERSATION}
        self.add({**head, "uuid": self.id(), "timestamp": self.tick(), **fields, **tail, "version": "2.1.358"})

    def _respond(self, block, stop):
        usage = {"input_tokens": 107, "cache_creation_input_tokens": 5, "cache_read_input_tokens": 31}
        usage |= {"output_tokens": 11, "service_tier": "standard", "cache_creation": {"ephemeral_1h_input_tokens": 2}}
        message = {"id": self.id(), "model": "claude-opus-5-6", "content": [block], "stop_reason": stop, "usage": usage}
        self._add("assistant", message, requestRef=self.id(), requestedModel="claude-opus-5-6")

    def _call(self, name, given, result, failed):
        self._respond({"type": "tool_use", "id": (call := self.id()), "name": name, "input": given}, "tool_use")
        block = {"tool_use_id": call, "type": "tool_result", "content": result, "is_error": failed}
        decision = {"decision": "accept", "source": "config"}
        self._add("user", {"content": [block]}, toolUseResult={"stdout": result}, permissionDecision=decision)

    def prompt(self, text):
        self._add("user", {"content": text}, promptId=self.id(), promptSource="typed")

    def answer(self, text):
        self._respond({"type": "text", "text": text}, "end_turn")

    def command(self, command, output="", code=0):
        self._call("Bash", {"command": command}, f"Exit code {code}\n{output}" if code else output, bool(code))

    def write(self, path, text="written", failed=False):
        self._call("Write", {"file_path": path, "content": text}, "No." if failed else "File created.", failed)


class Codex(Transcript):
    name = f"sessions/2027/01/04/rollout-2027-01-04T17-16-31-{CONVERSATION}.jsonl"

    def _add(self, kind, **payload):
        self.add({"timestamp": self.tick(), "ordinal": next(self._numbers), "type": kind, "payload": payload})

    def _item(self, kind, **item):
        place = {"thread_id": CONVERSATION, "turn_id": self.id(), "started_at_ms": int(self.at * 1000)}
        self._add("event_msg", type="item_completed", item={"type": kind, "id": self.id(), **item}, **place)

    def _response(self, kind, **fields):
        passed = {"turn_id": self.id(), "create_time": self.at}
        self._add("response_item", type=kind, id=self.id(), **fields, internal_chat_message_metadata_passthrough=passed)

    def prompt(self, text):
        self._response("message", role="user", content=[{"type": "input_text", "text": text}])
        self._item("UserMessage", content=[{"type": "text", "text": text, "text_elements": []}])

    def answer(self, text):
        self._item("AgentMessage", content=[{"type": "Text", "text": text}])
        self._response("message", role="assistant", content=[{"type": "output_text", "text": text}])

    def command(self, command, output="", code=0):
        call = self.id()
        self._response("function_call", name="exec_command", arguments=json.dumps({"cmd": command}), call_id=call)
        run = {"command": ["/bin/bash", "-lc", command], "cwd": f"file://{self.cwd}", "source": "unified_exec_startup"}
        end = {"status": "failed" if code else "completed", "aggregated_output": output, "exit_code": code}
        self._item("CommandExecution", **run, **end, duration={"secs": 0, "nanos": 50446})
        self._response("function_call_output", call_id=call, output=f"Process exited with code {code}\n{output}")

    def write(self, path, text="written", failed=False):
        patch, call = f"*** Begin Patch\n*** Add File: {path}\n+{text}\n*** End Patch", self.id()
        self._response("custom_tool_call", name="apply_patch", input=patch, call_id=call)
        changes = {path: {"type": "add", "content": text}}
        self._item("FileChange", changes=changes, status="failed" if failed else "completed")
        self._response("custom_tool_call_output", call_id=call, output=f"Exit code: {failed:d}")


class Gemini(Transcript):
    name = f"session-2027-01-04T17-18-{CONVERSATION[:8]}.jsonl"

    def _add(self, record):
        self.add(record)
        self.add({"$set": {"lastUpdated": record["timestamp"]}})

    def _respond(self, text):
        tokens = {"input": 138, "output": 7, "cached": 31, "thoughts": 4, "tool": 0, "total": 149}
        thoughts = [{"subject": "Weighing it up", "description": "The next step is plain.", "timestamp": self.tick()}]
        record = {"id": self.id(), "timestamp": self.tick(), "type": "gemini", "content": text, "thoughts": thoughts}
        self._add(record := record | {"tokens": tokens, "model": "gemini-3-pro"})
        return record

    def _call(self, name, given, status, response):
        record, call = self._respond(""), {"id": f"{name}__{self.id()}", "name": name, "args": given}
        self.add(record | {"toolCalls": [call | {"status": "scheduled", "timestamp": record["timestamp"]}]})
        result = [{"functionResponse": {"id": call["id"], "name": name, "response": response}}]
        self.add(record | {"toolCalls": [call | {"status": status, "timestamp": self.tick(), "result": result}]})
        self._add({"id": self.id(), "timestamp": self.tick(), "type": "user", "content": result})

    def prompt(self, text):
        self._add({"id": self.id(), "timestamp": self.tick(), "type": "user", "content": [{"text": text}]})

    def answer(self, text):
        self._respond(text)

    def command(self, command, output="", code=0):
        ending = f"\nExit Code: {code}" if code else ""
        text = f"<untrusted_context>\nOutput: {output}{ending}\nProcess Group PGID: 8848\n</untrusted_context>"
        self._call("run_shell_command", {"command": command}, "success", {"output": text})

    def write(self, path, text="written", failed=False):
        status, response = ("error", {"error": "No."}) if failed else ("success", {"output": "Successfully created."})
        self._call("write_file", {"file_path": path, "content": text}, status, response)


class Qwen(Transcript):
    def _add(self, kind, role, part, **fields):
        head = {"uuid": self.id(), "parentUuid": self.id(), "sessionId": CONVERSATION, "timestamp": self.tick()}
        place = {"cwd": self.cwd, "version": "0.24.4", "gitBranch": "main"}
        self.add({**head, "type": kind, **place, "message": {"role": role, "parts": [part]}, **fields})

    def _respond(self, part):
        usage = {"promptTokenCount": 138, "candidatesTokenCount": 11, "totalTokenCount": 149}
        self._add("assistant", "model", part, model="qwen3-coder-plus", usageMetadata=usage, contextWindowSize=1000000)

    def _call(self, name, given, failed, text):
        self._respond({"functionCall": {"id": (call := self.id()), "name": name, "args": given}})
        status = "error" if failed else "success"
        response = {"id": call, "name": name, "response": {"error" if failed else "output": text}}
        result = {"callId": call, "status": status, "executionStatus": status, "resultDisplay": text}
        self._add("tool_result", "user", {"functionResponse": response}, toolCallResult=result)

    def prompt(self, text):
        self._add("user", "user", {"text": text})

    def answer(self, text):
        self._respond({"text": text})

    def command(self, command, output="", code=0):
        ending = f"Error: (none)\nExit Code: {code}\nSignal: (none)\nProcess Group PGID: 8848"
        text = f"Command: {command}\nDirectory: (root)\nOutput: {output}\n{ending}"
        self._call("run_shell_command", {"command": command}, bool(code), text)

    def write(self, path, text="written", failed=False):
        self._call("write_file", {"file_path": path, "content": text}, failed, "No." if failed else "Created.")


class Copilot(Transcript):
    name = f"{CONVERSATION}/events.jsonl"

    def _add(self, kind, **data):
        data |= {"interactionId": self.id(), "turnId": "0"}
        self.add({"type": kind, "data": data, "id": self.id(), "timestamp": self.tick(), "parentId": self.id()})

    def _respond(self, text, requests):
        self._add("assistant.message", messageId=self.id(), model="gpt-4.1", content=text, toolRequests=requests)

    def _call(self, name, given, **end):
        self._respond("", [{"toolCallId": (call := self.id()), "name": name, "arguments": given, "type": "function"}])
        self._add("tool.execution_start", toolCallId=call, toolName=name, arguments=given, model="gpt-4.1")
        self._add("tool.execution_complete", toolCallId=call, model="gpt-4.1", **end)

    def prompt(self, text):
        added = "<current_datetime>2027-01-04T17:24:43.559+00:00</current_datetime>\n\n"
        self._add("user.message", content=text, transformedContent=added + text, messageId=self.id(), delivery="idle")

    def answer(self, text):
        self._respond(text, [])

    def command(self, command, output="", code=0):
        text = f"{output}\n<shellId: 0 completed with exit code {code}>"
        result = {"content": text, "detailedContent": text}
        self._call("bash", {"command": command}, shellExecution={"exitCode": code}, success=True, result=result)

    def write(self, path, text="written", failed=False):
        end = {"error": {"message": "No.", "code": "failure"}} if failed else {"result": {"content": "Created file"}}
        self._call("create", {"path": path, "file_text": text}, success=not failed, **end)


class OpenCode(Transcript):
    name = "opencode.db"

    def open(self):
        self.noted, self.file = f"{CONVERSATION} in {self.path}", sqlite3.connect(self.path)
        self.file.executescript("""
            PRAGMA journal_mode = WAL;
            CREATE TABLE IF NOT EXISTS session (id text PRIMARY KEY, parent_id text, directory text);
            CREATE TABLE IF NOT EXISTS message (
                id text PRIMARY KEY, session_id text, time_created integer, time_updated integer, data text);
            CREATE TABLE IF NOT EXISTS part (
                id text PRIMARY KEY, message_id text, session_id text, time_created integer, time_updated integer,
                data text);
            CREATE INDEX IF NOT EXISTS by_session ON message (session_id, time_created, id);
            CREATE INDEX IF NOT EXISTS by_message ON part (message_id, id);""")
        self.file.execute("REPLACE INTO session VALUES (?, NULL, ?)", (CONVERSATION, self.cwd))

    def __exit__(self, *_):
        self.file.commit()
        self.file.close()

    def _insert(self, table, *values, data):
        row = (*values, CONVERSATION, self._now, self._now, json.dumps(data, separators=(",", ":")))
        self.file.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row)
        self.size += sum(len(str(value)) for value in row)

    def _add(self, role, parts, **fields):
        self.tick()
        self._insert("message", message := self.id(), data={"role": role, "time": {"created": self._now}, **fields})
        for part in parts:
            self._insert("part", self.id(), message, data=part)

    @property
    def _now(self):
        return int(self.at * 1000)

    def _respond(self, part):
        tokens = {
            "tokens": {"total": 149, "input": 107, "output": 7, "reasoning": 4, "cache": {"read": 31, "write": 0}}
        }
        parts = [{"type": "step-start"}, part, {"type": "step-finish", "reason": "stop", "cost": 0, **tokens}]
        path = {"cwd": self.cwd, "root": self.cwd}
        self._add("assistant", parts, parentID=self.id(), mode="build", path=path, modelID="mock", **tokens)

    def _call(self, name, given, **state):
        times = {"start": self._now + int(self._step * 1000), "end": self._now + int(self._step * 2000)}
        self._respond(
            {"type": "tool", "tool": name, "callID": self.id(), "state": {"input": given, **state, "time": times}}
        )
        self.tick()

    def prompt(self, text):
        self._add("user", [{"type": "text", "text": text}], agent="build", summary={"diffs": []})

    def answer(self, text):
        self._respond({"type": "text", "text": text})

    def command(self, command, output="", code=0):
        self._call(
            "bash", {"command": command}, status="completed", output=output, metadata={"output": output, "exit": code}
        )

    def write(self, path, text="written", failed=False):
        end = {"status": "error", "error": "No."} if failed else {"status": "completed", "output": "Wrote file."}
        self._call("write", {"filePath": path, "content": text}, **end)


FORMATS = {kind.__name__.lower(): kind for kind in (Claude, Codex, Gemini, Qwen, Copilot, OpenCode)}


def store_state(crew, engine, transcript, windows=((0, None),), name="kelly"):
    """The state of a team that is down, whose agent had this transcript at these times."""
    crew.write({name: {"preset": engine, "folder": name}})
    (crew.state / "agents" / name).mkdir(parents=True, exist_ok=True)
    agent = Agent(name=name, command=(engine,), cwd=str(crew.folder / name), engine=engine)
    team = Team(config=str(crew.file), state_dir=str(crew.state), agents={name: agent})
    (crew.state / "team.json").write_bytes(msgspec.json.encode(team))
    place = {"transcript": transcript.noted, "folder": transcript.cwd, "project": str(crew.folder)}
    stints = [
        Stint(engine=engine, conversation=CONVERSATION, since=since, until=until, had_turn=True, **place)
        for since, until in windows
    ]
    (crew.state / "agents" / name / "conversations.json").write_bytes(msgspec.json.encode(StintList(stints)))
