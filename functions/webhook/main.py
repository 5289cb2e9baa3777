import functions_framework
from flask import Request
from werkzeug.wrappers import Response

from agent_dispatch.webhook.receiver import from_environment

_receiver = from_environment()


@functions_framework.http
def webhook(request: Request) -> Response:
    return _receiver(request)
