"""REST: git's own objects and branches, in the repository of a `HostedGit`. Any other repository is empty."""

from base64 import encodebytes
from tempfile import TemporaryDirectory

from agent_dispatch.sandbox.github.bare import BareRepository
from agent_dispatch.sandbox.github.errors import error, not_found
from agent_dispatch.sandbox.github.rest import RestCall, body_of, endpoint
from agent_dispatch.sandbox.wire import HttpReply, Json, reply

_SHA = "([0-9a-f]+)"
_MOST_ENTRIES = 100_000


def _bare(call: RestCall) -> BareRepository:
    if call.repo.bare is None:
        raise error(409, "Git Repository is empty.")
    return call.repo.bare


def _shown(call: RestCall, *arguments: str) -> bytes:
    done = _bare(call).run(*arguments)
    if done.returncode:
        raise not_found()
    return done.stdout


def _ref(branch: str, sha: str) -> Json:
    return {"ref": f"refs/heads/{branch}", "object": {"type": "commit", "sha": sha}}


@endpoint("GET", "/git/ref/heads/(.+)", "contents")
def get_ref(call: RestCall, branch: str) -> HttpReply:
    if (sha := _bare(call).tip(branch)) is None:
        raise not_found()
    return reply(_ref(branch, sha))


def _commit(call: RestCall, sha: str) -> Json:
    objects, _, message = _shown(call, "log", "-1", "--format=%T %P%n%B", sha, "--").decode().partition("\n")
    tree, *parents = objects.split()
    return {"sha": sha, "tree": {"sha": tree}, "parents": [{"sha": x} for x in parents], "message": message.strip()}


@endpoint("GET", f"/git/commits/{_SHA}", "contents")
def get_commit(call: RestCall, sha: str) -> HttpReply:
    return reply(_commit(call, sha))


def _tree(call: RestCall, sha: str, *options: str) -> Json:
    entries = []
    for row in filter(None, _shown(call, "ls-tree", "-z", "--long", *options, sha).decode().split("\0")):
        facts, _, path = row.partition("\t")
        mode, kind, name, size = facts.split()
        sized = {"size": int(size)} if kind == "blob" else {}
        entries.append({"path": path, "mode": mode, "type": kind, "sha": name, **sized})
    return {"sha": sha, "tree": entries[:_MOST_ENTRIES], "truncated": len(entries) > _MOST_ENTRIES}


@endpoint("GET", f"/git/trees/{_SHA}", "contents")
def get_tree(call: RestCall, sha: str) -> HttpReply:
    """Any value of `recursive` turns it on, even `false`."""
    return reply(_tree(call, sha, "-r", "-t") if "recursive" in call.query else _tree(call, sha))


@endpoint("GET", f"/git/blobs/{_SHA}", "contents")
def get_blob(call: RestCall, sha: str) -> HttpReply:
    content = _shown(call, "cat-file", "blob", sha)
    return reply({"sha": sha, "size": len(content), "encoding": "base64", "content": encodebytes(content).decode()})


def _writable(call: RestCall, *paths: str) -> BareRepository:
    """GitHub does not tell a classic token what it lacks: it answers as if there were no such repository."""
    if call.repo.role(call.token.person) in ("none", "read", "triage") and not call.token.installation_id:
        raise not_found()
    if any(path.startswith(".github/workflows/") for path in paths):
        if not call.token.workflow_scope:
            raise not_found()
        if not call.token.allows("workflows", "write"):
            holder = "integration" if call.token.installation_id else "personal access token"
            raise error(403, f"Resource not accessible by {holder}")
    return _bare(call)


@endpoint("POST", "/git/trees", "contents")
def create_tree(call: RestCall) -> HttpReply:
    """Without `base_tree`, it holds only the files that are given."""
    body = body_of(call.request)
    bare, rows = _writable(call, *(entry["path"] for entry in body["tree"])), []
    for entry in body["tree"]:
        blob = entry.get("sha") or bare.line("hash-object", "-w", "--stdin", stdin=entry["content"])
        rows.append(f"{entry['mode']} {blob}\t{entry['path']}\0")
    with TemporaryDirectory() as scratch:
        index = f"{scratch}/index"
        bare.line("read-tree", body.get("base_tree", "--empty"), GIT_INDEX_FILE=index)
        bare.line("update-index", "-z", "--index-info", stdin="".join(rows), GIT_INDEX_FILE=index)
        return reply(_tree(call, bare.line("write-tree", GIT_INDEX_FILE=index)), 201)


@endpoint("POST", "/git/commits", "contents")
def create_commit(call: RestCall) -> HttpReply:
    body = body_of(call.request)
    person = ("-c", f"user.name={call.login}", "-c", f"user.email={call.login}@users.noreply.github.com")
    parents = [word for parent in body.get("parents", ()) for word in ("-p", parent)]
    sha = _writable(call).line(*person, "commit-tree", body["tree"], *parents, stdin=body["message"])
    return reply(_commit(call, sha), 201)


@endpoint("POST", "/git/refs", "contents")
def create_ref(call: RestCall) -> HttpReply:
    """Only branches."""
    body, bare = body_of(call.request), _writable(call)
    branch = body["ref"].removeprefix("refs/heads/")
    if bare.tip(branch):
        raise error(422, "Reference already exists")
    if bare.run("update-ref", f"refs/heads/{branch}", body["sha"]).returncode:
        raise error(422, "Reference update failed")
    call.repo.branches.add(branch)
    return reply(_ref(branch, body["sha"]), 201)
