# A team of four. Paths are relative to this file. Times are written as 90, 90s, 3m or 1h.
# docs/configuration.md lists every key.

lead: michael  # is told when a teammate goes out of sight, and gets the mail that cannot wait

agents:
  michael:
    preset: claude
    folder: ./office
    prompt: Plan the release, and hand out the work.

  kelly:
    preset: codex
    folder: ./billing
    args: [--search]
    folders:
      write: [./docs]  # Kelly may write in her own folder and here, and nowhere else.
    caps: {cost: $20}

  oscar:
    preset: gemini
    folder: ./docs
    watchdog: {on_silence: restart}  # once in an episode

  builds:
    command: [make, watch]  # With no preset it has no hooks, so it is shown as unwatched.

presets:
  claude:  # merged over the built-in preset
    env: {DISABLE_AUTOUPDATER: "1"}

watchdog:
  grace: 60s   # for the first hook
  silence: 3m  # of output with no hook

mail:
  forward_after: 2m  # Then mail for an agent that is out of sight goes to the lead.

caps: {tokens: 50M}  # for the whole team

notify:  # as well as the desktop
  - ${SLACK_WEBHOOK_URL}
notify_done: true  # With false, you are not told when an agent finishes work that you gave it.
