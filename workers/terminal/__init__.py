"""The engine's terminal: its PTY, the emulator that reads it, and the owner's attached viewers."""
