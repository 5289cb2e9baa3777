"""The public receiver. It holds the webhook secret and the right to enqueue, and imports little else."""
