"""GitHub: credentials, the transport with its rate limits, and one repository's issues, labels and runs."""
