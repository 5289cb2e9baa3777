"""GitHub's error replies."""

from collections.abc import Mapping

from agent_dispatch.sandbox.wire import Json, Refusal


def error_body(status: int, message: str) -> Json:
    return {"message": message, "documentation_url": "https://docs.github.com/rest", "status": str(status)}


def error(status: int, message: str, headers: Mapping[str, str] | None = None) -> Refusal:
    return Refusal(status, error_body(status, message), headers)


def not_found() -> Refusal:
    return error(404, "Not Found")


def invalid(resource: str, field: str, code: str = "invalid") -> Refusal:
    problems = [{"resource": resource, "field": field, "code": code}]
    return Refusal(422, {**error_body(422, "Validation Failed"), "errors": problems})


def moved(method: str, url: str) -> Refusal:
    body = {"message": "Moved Permanently", "url": url, "documentation_url": "https://docs.github.com/rest"}
    return Refusal(301 if method == "GET" else 307, body, {"location": url})
