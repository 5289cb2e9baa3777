"""What an operator sees: `explain`, `status`, `stats` and the page. Nothing here changes anything."""
