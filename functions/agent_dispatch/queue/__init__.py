"""The hand-off between the functions: Cloud Tasks, or a queue inside the process."""
