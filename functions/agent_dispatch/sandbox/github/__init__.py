"""The fake GitHub. Imports point one way, from the end of each list to its start.

State and what people do: `people`, `host`, `base_repository`, `runs`, `checks`, `pulls`, `history`, `links`,
`issues`, `repository`, `apps`, `webhooks`, `site`. The state tells `webhooks` of its changes through the `*Events`
protocols.
What a client sees: `render*` shape the JSON, `rest_*` and `graphql_*` answer a request, and `api` admits it.
"""
