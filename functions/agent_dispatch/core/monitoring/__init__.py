"""The heartbeat, and what stops the dispatcher until a person acts."""
