"""One try at an issue: its states, and the transitions between them."""
