"""Keeps a model from being asked again while its request waits in a held hook.

Codex stops a script's clock at its own dialog, but not during a hook. Its model would be told again and again that the
script is still running, which costs tokens, and might give the request up.
"""

from collections.abc import Collection

from .requests import HeldHook


class ModelGate:
    def __init__(self) -> None:
        self._held: list[tuple[str | None, HeldHook]] = []

    def on_model_request(self, thread: str | None, hook: HeldHook, waiting: Collection[str | None]) -> None:
        """`waiting` has the threads whose requests wait for the owner."""
        if thread in waiting:
            hook.hold()
            self._held.append((thread, hook))
        else:
            hook.release()

    def open_for_all_but(self, waiting: Collection[str | None]) -> None:
        for thread, hook in self._held:
            if thread not in waiting:
                hook.release()
        self._held = [(thread, hook) for thread, hook in self._held if thread in waiting]
