"""What the stories about the App share."""

WITHOUT_ACTIONS_LANE = {"metadata": "read", "issues": "write", "pull_requests": "read", "actions": "read"}
WITH_ACTIONS_LANE = WITHOUT_ACTIONS_LANE | {"actions": "write"}
OPTIONAL = {"checks": "read", "statuses": "read", "contents": "read"}
TO_REPLY = {"pull_requests": "write"}
OPTIONAL_EVENTS = [
    *("check_run", "check_suite", "pull_request_review", "pull_request_review_comment", "pull_request_review_thread"),
    *("push", "status"),
]
HOOK = "https://dispatch.example/webhook"


def use_app(world, permissions=WITHOUT_ACTIONS_LANE, hook_url=HOOK, **how):
    app = world.github.apps.add(permissions=permissions, hook_url=hook_url, **how)
    app.install(world.repo)
    world.env |= app.env
    world.restart()
    return app


def move_to_file(world, name, content=None):
    """Gives a setting as NAME_FILE, and returns that file."""
    path, value = world.folder / name, world.env.pop(name)
    path.write_bytes(value.encode() if content is None else content)
    world.env[f"{name}_FILE"] = str(path)
    world.restart()
    return path
