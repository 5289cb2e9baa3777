"""What sessions cost, and the budgets that limit it."""
