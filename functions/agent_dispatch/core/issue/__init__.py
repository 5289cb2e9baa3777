"""An issue: whether it may start, what people ask of it, and what is published on it."""
