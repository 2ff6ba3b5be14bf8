"""The events that inview's plugin sends, and the replies that it applies.

OpenCode has no hook for a conversation's start or a turn's end, so those are worked out from the order of events.
"""

import os
import re
import time
from collections import deque
from pathlib import Path

from msgspec.structs import replace

from ....config.errors import UserError
from ....config.git_repository import nearest_checkout
from ..common.tool_paths import ToolPaths
from ..facts import Access, Call, Event, Hook, Json, Setup, call_key
from ..interface import HookDialect, McpRule
from . import dialogs
from .payloads import ABORTED, Answer, OpenCodePayload, Output
from .sessions import SessionTracker
from .tools import WRITING_TOOLS, written

_EVENTS = {
    "plugin.init": Event.START,
    "chat.message": Event.PROMPT,
    "tool.execute.before": Event.BEFORE_TOOL,
    "tool.execute.after": Event.AFTER_TOOL,
    "permission.asked": Event.DIALOG,
    "question.asked": Event.DIALOG,
}
# As in JavaScript, letters are ASCII's and white space is Unicode's.
_ENDS = r"\s\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff`,"
_MENTION = re.compile(rf"(?<![\w`])@((?=[^{_ENDS}])\.?(?:\.?[^{_ENDS}.])*)", re.ASCII)


class OpenCodeDialect(HookDialect[OpenCodePayload]):
    payload_type = OpenCodePayload
    # An MCP tool is named SERVER_TOOL, with nothing else to mark it.
    mcp_rule = McpRule("tool.execute.before", "tool", r"(?!(apply_patch|plan_enter|plan_exit)$).*_")

    def __init__(self, setup: Setup, sessions: SessionTracker) -> None:
        self._sessions = sessions
        self._cwd, self._report = setup.agent.cwd, setup.report
        self._paths = ToolPaths(self._known_access, None, setup.report)
        self._dialogs = dialogs.Dialogs(setup.report)
        self._introduced: str | None = None  # the conversation whose model has been told who it is
        self._awaited_message: str | None = None  # the one that the model is yet to answer
        self._named_messages: deque[str] = deque(maxlen=200)
        self._request_failed = self._last_was_stray = False
        self._latest: dict[str, OpenCodePayload] = {}  # by event name, since a reply is built from its event

    def parse(self, payload: OpenCodePayload, label: str) -> Hook:
        name, output = payload.hook_event_name, payload.output
        event = _EVENTS.get(name, Event.OTHER)
        if name == "chat.params" and payload.agent == "compaction":
            event = Event.COMPACTING
        if event is Event.BEFORE_TOOL and payload.tool is None:
            raise UserError("it names no tool")
        if name in ("chat.begin", "chat.message") and not (payload.session_id and output.message.id):
            raise UserError("a prompt names no session or no message, so nothing can be added to it")
        texts = [part for part in output.parts or () if part.type == "text"]
        return Hook(
            event=event,
            name=name,
            # Before there is a session, a nested OpenCode can be told from the agent only by its process.
            conversation=f"process {payload.pid}" if name == "plugin.init" else payload.session_id,
            turn=output.message.id,
            cwd=payload.cwd,
            prompt="\n".join(part.text or "" for part in texts),
            typed="\n".join(part.text or "" for part in texts if not part.synthetic),
            call=_call(payload),
            result=output.content if output.output is None else output.output,
            new_process=name == "plugin.init",
        )

    def on_hook(self, hook: Hook, payload: OpenCodePayload) -> Hook:
        sessions, session = self._sessions, hook.conversation
        self._cwd, self._latest[hook.name] = payload.cwd, payload
        if hook.name == "plugin.init" or not session:
            return replace(hook, conversation=None)
        hook = self._dialogs.on_hook(hook, payload.request)
        if hook.name == "session.created" and payload.info.parent_id:
            sessions.note_subagent(session)
        sessions.follow(session)
        if hook.name == "session.created":
            sessions.note_created(session)
        elif not sessions.is_known(session):
            self._report(f"A `{hook.name}` event names a session that OpenCode has neither announced nor stored.")
        if hook.name == "chat.begin" or not sessions.current:
            sessions.switch_to(session, time.time())
        if session != sessions.current:  # It is a subagent, or a conversation that the owner has left running.
            return replace(hook, event=hook.event if hook.call or hook.asked else Event.OTHER, subagent=True)
        if hook.turn:
            self._named_messages.append(hook.turn)
        return replace(hook, event=self._follow_turn(hook, payload))

    def _follow_turn(self, hook: Hook, payload: OpenCodePayload) -> Event:
        """Returns what an event of the current conversation means."""
        in_turn = self._sessions.in_turn
        if hook.name in ("chat.begin", "chat.message") and self._sessions.was_answered(self._awaited_message):
            in_turn = False  # With no `session.idle`, every later prompt would pass for a queued one.
        match hook.name:
            case "chat.begin" if not in_turn and self._introduced != hook.conversation:
                self._introduced = hook.conversation
                return Event.START
            case "chat.message":
                self._sessions.begin_turn()
                self._awaited_message = hook.turn
                return Event.OTHER if in_turn else Event.PROMPT
            case "chat.params" if hook.event is Event.COMPACTING:
                self._introduced = None
            case "chat.params" if payload.agent != "title":
                self._sessions.begin_turn()
                self._awaited_message, self._request_failed = hook.turn, False
            case "session.error":
                self._request_failed = payload.error.name != ABORTED
            case "session.idle" if in_turn:  # It also follows a `!` command, and comes twice after an error.
                return self._end_turn(payload.answer)
        return hook.event

    def _end_turn(self, answer: Answer) -> Event:
        self._sessions.end_turn()
        failed, self._request_failed = self._request_failed, False
        is_stray = answer.is_final and answer.parent_id not in self._named_messages
        if is_stray and self._last_was_stray:  # One may be from before this run.
            self._report("OpenCode's answers are to messages that no event has named, so no turn is seen to finish.")
        self._last_was_stray = is_stray
        if answer.parent_id == self._awaited_message and answer.is_final:
            return Event.TURN_END
        return Event.TURN_FAILED if failed else Event.INTERRUPTED

    def access(self, call: Call) -> Access:
        return self._paths.access(call)

    def _known_access(self, call: Call) -> Access:
        match call.name:
            case "read" | "lsp":
                return Access(reads=_readings(call.input["filePath"]))
            case name if name in WRITING_TOOLS:
                return Access(writes=_readings(*written(call).writes))
            case "task":
                return Access(reads=_mentioned_files(call.input["prompt"], self._cwd))
            case "glob":  # The pattern only filters what is under the path.
                return Access(searches=_readings(call.input.get("path") or "."))
            case "grep":  # Given anything but a folder, it searches the folder that this is in.
                paths = map(os.path.realpath, _readings(os.path.join(self._cwd, call.input.get("path") or ".")))
                return Access(searches=tuple(path if os.path.isdir(path) else os.path.dirname(path) for path in paths))
        return Access()

    def refusal(self, reason: str) -> Json:
        return {"refuse": reason}

    def answer(self, hook: Hook, allow: bool, reason: str) -> Json:
        return dialogs.answer(allow, reason)

    def block_prompt(self, reason: str) -> Json:
        # OpenCode drops the message, with any introduction that was added to it.
        self._sessions.end_turn()
        self._introduced = None
        return self.refusal(reason)

    def context_reply(self, hook: Hook, text: str, shown: str | None = None) -> Json:
        if hook.name == "plugin.init":  # There is no message to add to yet, so `chat.begin` counts as a START too.
            return {}
        payload = self._latest[hook.name]
        if hook.call:
            return _append_to_result(payload.output, text)
        # An ignored part is for the screen alone, and a synthetic one for the model alone.
        parts: list[Json] = [{"type": "text", "text": shown, "ignored": True}] if shown else []
        parts.append({"type": "text", "text": text, "synthetic": True})
        if hook.event is not Event.TURN_END:
            return _append_to_prompt(hook, payload.output, parts)
        reply = _send_new_prompt(hook, payload.answer, parts)
        self._sessions.begin_turn()
        self._awaited_message = None  # The turn goes on, although its last message has been answered.
        return reply


def _call(payload: OpenCodePayload) -> Call | None:
    if payload.tool is None:
        return None
    arguments = payload.output.args if payload.args is None else payload.args
    key = call_key(payload.tool, arguments) if payload.call_id is None else payload.call_id
    return Call(key, payload.tool, arguments)


def _readings(*paths: str) -> tuple[str, ...]:
    """OpenCode drops `link/..` from some paths and follows it in others, so both readings are checked."""
    return tuple(dict.fromkeys(form for path in paths for form in (path, os.path.normpath(path))))


def _mentioned_files(prompt: str, cwd: str) -> tuple[str, ...]:
    """OpenCode gives a subagent each `@path` in its prompt, with no tool call. They start at the repository's top."""
    top = nearest_checkout(Path(cwd)) or "/"
    return _readings(*(name if name.startswith("~/") else os.path.join(top, name) for name in _MENTION.findall(prompt)))


def _append_to_result(output: Output, text: str) -> Json:
    if output.content is None:
        return {"append": {"output": f"\n\n{text}"}}
    return {"append": {"content": [{"type": "text", "text": text}]}}


def _append_to_prompt(hook: Hook, output: Output, parts: list[Json]) -> Json:
    if output.parts is None:
        raise UserError("the prompt has no `parts` to add to")
    last = max((part.id for part in output.parts if part.id), default=f"prt_{hook.turn}")  # Parts are ordered by id.
    place = {"sessionID": hook.conversation, "messageID": hook.turn}
    return {"append": {"parts": [part | place | {"id": f"{last}{number}"} for number, part in enumerate(parts)]}}


def _send_new_prompt(hook: Hook, answer: Answer, parts: list[Json]) -> Json:
    """The turn goes on with the same model and OpenCode agent."""
    if answer.provider_id is None or answer.model_id is None or answer.agent is None:
        raise UserError("the last response does not name its model and its agent")
    body: Json = {"parts": parts, "model": {"providerID": answer.provider_id, "modelID": answer.model_id}}
    body |= {name: value for name, value in (("agent", answer.agent), ("variant", answer.variant)) if value}
    return {"prompt": {"path": {"id": hook.conversation}, "body": body}}
