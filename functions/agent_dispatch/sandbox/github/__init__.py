"""The fake GitHub.

State and what people do: `site`, `people`, `repository`, `issues`, `runs`, `apps`, `limits`, `webhooks`.
What a client sees: `api` admits a request, `rest_*` and `graphql_*` answer it, `render` shapes the JSON.
"""
