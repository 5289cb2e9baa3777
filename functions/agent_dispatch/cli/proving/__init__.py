"""What `prove` needs on the user's own machine: clean checkouts of a clone, and an environment that stays out of it."""
