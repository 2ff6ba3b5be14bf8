// OpenCode's side of the bridge: hands each event to the shim, one at a time, and does what the reply says.
// Whatever happens when the worker does not answer is the shim's doing, as it is for every other engine.
import { execFile } from "node:child_process"

const EVENTS = ["session.created", "session.error", "session.idle"]

function runShim([program, ...args], event) {
  return new Promise((resolve) => {
    const shim = execFile(program, args, { maxBuffer: Infinity }, (_, reply) => resolve(reply))
    shim.stdin.on("error", () => {})
    shim.stdin.end(event)
  })
}

export default async ({ client, directory }, { hook }) => {
  let queue = Promise.resolve() // OpenCode does not wait for `event`, so two shims at once would race.
  const answers = new Map() // by session: its latest response, which tells how a turn ended

  async function ask(name, fields, output) {
    const event = JSON.stringify({ ...fields, hook_event_name: name, cwd: directory, output })
    queue = queue.then(() => runShim(hook, event)).then(JSON.parse).catch(() => ({}))
    const { refuse, append = {}, prompt } = await queue
    if (refuse) throw new Error(refuse)
    for (const [field, more] of Object.entries(append)) {
      if (Array.isArray(more)) output[field].push(...more)
      else output[field] += more
    }
    if (prompt) await client.session.promptAsync(prompt).catch(() => {}) // Unanswered mail is offered again.
  }

  ask("plugin.init", { pid: process.pid })
  return {
    "chat.message": async (input, output) => {
      await ask("chat.begin", input, output) // OpenCode has no hook at a conversation's start that can add to it.
      await ask("chat.message", input, output)
    },
    // Only these fields: the rest holds the provider's key.
    "chat.params": ({ sessionID, agent, message }) => ask("chat.params", { sessionID, agent }, { message }),
    "tool.execute.before": (input, output) => ask("tool.execute.before", input, output),
    "tool.execute.after": (input, output) => ask("tool.execute.after", input, output),
    event: async ({ event: { type, properties } }) => {
      if (type === "message.updated" && properties.info.role === "assistant") {
        answers.set(properties.info.sessionID, properties.info)
      }
      if (EVENTS.includes(type)) await ask(type, { ...properties, answer: answers.get(properties.sessionID) })
    },
  }
}
