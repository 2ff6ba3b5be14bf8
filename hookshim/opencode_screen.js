// Runs in OpenCode's terminal interface, which alone knows the conversation on screen, the owner's key bindings, and
// which requests become dialogs.
import { execFile } from "node:child_process"
import { openSync, writeSync } from "node:fs"

const LOOK_EVERY_MS = 200 // The plugin API has no event for a change of route.

// Appends a line at each change: the time, and the session on screen or nothing for the page that /new opens.
function reportConversation(api, report) {
  let reported = "" // A resumed OpenCode starts on that page too, which is no change.
  const timer = setInterval(() => {
    const { name, params } = api.route.current
    const shown = name === "session" ? params.sessionID : name === "home" ? "" : reported
    if (shown !== reported) writeSync(report, `${Date.now()} ${shown}\n`)
    reported = shown
  }, LOOK_EVERY_MS)
  api.lifecycle.onDispose(() => clearInterval(timer))
}

// Enter submits inview's own line whatever it is bound to. All other text keeps the owner's bindings.
function submitWakeLine(api, wakeLine) {
  api.keymap.intercept("key", ({ event, consume }) => {
    if (event.name !== "return" || event.shift || event.ctrl || event.meta) return
    if (api.renderer.currentFocusedEditor?.plainText !== wakeLine) return
    consume()
    api.keymap.dispatchCommand("prompt.submit")
  })
}

// An error, such as a shim that cannot be started, must not reach the interface. The worker still sees the dialog.
function quietly(action) {
  return (...args) => {
    try {
      action(...args)
    } catch {}
  }
}

// Gives each request a shim of its own, which waits for as long as the request is open. Its reply can only be for that id.
function relayRequests(api, [program, ...args]) {
  const open = new Map() // by request: its session and its shim

  function relay({ type, properties: request }, place) {
    const { id, sessionID } = request
    const { directory = api.state.path.directory, workspace } = place ?? {}
    const shim = execFile(program, args, { maxBuffer: Infinity }, async (_, output) => {
      if (!open.delete(id) || !output) return
      try {
        const { reply, message } = JSON.parse(output)
        if (reply) await api.client.permission.reply({ requestID: id, reply, message, directory, workspace })
      } catch {} // The dialog stays, and the worker tells the owner that the answer was not taken.
    })
    open.set(id, { sessionID, shim })
    shim.stdin.on("error", () => {})
    shim.stdin.end(JSON.stringify({ hook_event_name: type, cwd: directory, sessionID, request }))
  }

  function drop(isOver) {
    for (const [id, { sessionID, shim }] of open) {
      if (isOver(id, sessionID) && open.delete(id)) shim.kill()
    }
  }

  api.event.on("question.asked", quietly(relay))
  api.event.on("permission.asked", (event, place) => {
    // Under `--auto` the interface approves a request itself, and never lists it. It may hear the event after this does.
    const { id, sessionID } = event.properties
    const isListed = () => api.state.session.permission(sessionID).some((one) => one.id === id)
    setTimeout(quietly(() => isListed() && relay(event, place)))
  })
  api.event.on("permission.replied", ({ properties }) => drop((id) => id === properties.requestID))
  // A request whose turn is interrupted gets no reply.
  api.event.on("session.idle", ({ properties }) => drop((_, sessionID) => sessionID === properties.sessionID))
  api.lifecycle.onDispose(() => drop(() => true))
}

export default {
  id: "inview",
  async tui(api, { report, wakeLine, hook }) {
    submitWakeLine(api, wakeLine)
    relayRequests(api, hook)
    try {
      // An OpenCode that the agent starts inherits this plugin. It finds the file there, and reports nothing.
      reportConversation(api, openSync(report, "ax", 0o600))
    } catch (error) {
      if (error.code !== "EEXIST") throw error
    }
  },
}
