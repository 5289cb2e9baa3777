"""The steps that the sweep and the reconciliation share. None of them can create a session."""
