// Runs in OpenCode's terminal interface, which alone knows the conversation on screen and the owner's key bindings.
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

export default {
  id: "inview",
  async tui(api, { report, wakeLine }) {
    submitWakeLine(api, wakeLine)
    try {
      // An OpenCode that the agent starts inherits this plugin. It finds the file there, and reports nothing.
      reportConversation(api, openSync(report, "ax", 0o600))
    } catch (error) {
      if (error.code !== "EEXIST") throw error
    }
  },
}
