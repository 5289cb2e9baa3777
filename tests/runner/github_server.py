"""GitHub on loopback, for acme/app: the calls that the runner makes, with GitHub's refusals. Standard library only.

Its state is `root/github.json`, read anew for each request, beside the bare repository `root/origin.git`, which it also
serves at /acme/app.git. "job-token" is a workflow's token, and "user-token" a person's.

    python github_server.py ROOT PORT

| Key of the state | Means |
|---|---|
| issue, title | The one issue. With no title it cannot be read |
| rendered | `body_html` by path, such as "repos/acme/app/issues/comments/7" |
| pulls | Each has `head` and `state`, and may have `base`, `title`, `body`, `draft`, `token` and `converted_to_draft` |
| actions_may_open, drafts | The Actions setting; whether the plan has drafts |
| signatures | "ruleset" or "classic", by the name of each branch that requires them |
| rulesets, signs, bot_email | Whether the plan has rulesets; whether the server signs; the workflow's address |
| owners_template | The template in acme/.github |
| down, loses_reply | Patterns of "METHOD path" that get a 502 instead of being carried out, or after it |
| pushes | The token of each push over HTTP |
"""

import base64
import json
import os
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

TOKENS = ("job-token", "user-token")
BOT_EMAIL = "41898282+github-actions[bot]@users.noreply.github.com"
PERSON = {"login": "mona", "id": 7, "name": "Mona", "email": None, "html_url": "https://github.example/mona"}
SIGNATURE = "gpgsig -----BEGIN PGP SIGNATURE-----\n \n stand-in\n -----END PGP SIGNATURE-----\n"
FIRST_PULL = 13
GIT_ENV = {"PATH": os.defpath, "GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": os.devnull}


class Refusal(Exception):
    def __init__(self, status, message, detail=None):
        self.status, self.reply = status, {"message": message}
        if detail:
            self.reply["errors"] = [{"resource": "PullRequest", "code": "custom", "message": detail}]


def invalid(detail):
    return Refusal(422, "Validation Failed", detail)


class Api:
    """One request."""

    def __init__(self, root, state, token, accept, query, content):
        self.root, self.state, self.token = root, state, token
        self.accept, self.query, self.content = accept, query, content

    def answer(self, method, path):
        if self.token not in TOKENS:
            raise Refusal(401, "Bad credentials")
        match method, *path.removeprefix("repos/acme/app/").split("/"):
            case "GET", "user":
                return self.user()
            case "POST", "graphql":
                return self.graphql(self.content["query"], self.content["variables"])
            case "GET", "issues", *_:
                return self.issue(path)
            case "GET", "commits":
                return self.commits()
            case "GET", "rules", "branches", *branch:
                return self.rules(unquote("/".join(branch)))
            case "GET", "pulls":
                return self.list_pulls()
            case "POST", "pulls":
                return self.create_pull()
            case "PATCH", "pulls", number:
                return self.update_pull(int(number) - FIRST_PULL)
            case "POST", "git", "commits":
                return self.create_commit()
        raise Refusal(404, "Not Found")

    def git(self, *arguments, stdin=None):
        folder = self.root / "origin.git"
        done = subprocess.run(["git", *arguments], cwd=folder, env=GIT_ENV, input=stdin, capture_output=True)
        return done.stdout.decode(errors="replace").strip() if done.returncode == 0 else ""

    def user(self):
        if self.token == "job-token":
            raise Refusal(403, "Resource not accessible by integration")
        return PERSON

    def issue(self, path):
        rendered = self.state.get("rendered", {})
        is_readable = path == f"repos/acme/app/issues/{self.state.get('issue', 12)}" and self.state["title"]
        if not is_readable and path not in rendered:
            raise Refusal(404, "Not Found")
        reply = {"title": self.state["title"], "body": ""}
        wants_html = re.search(r"vnd\.github(\.v3)?\.(full|html)", self.accept)
        return reply | {"body_html": rendered.get(path, "")} if wants_html else reply

    def commits(self):
        log = self.git("log", "-z", f"-{self.query.get('per_page', 30)}", "--format=%P%n%B", self.query["sha"])
        entries = [entry.partition("\n") for entry in log.split("\0") if entry]
        return [
            {"parents": [{"sha": sha} for sha in parents.split()], "commit": {"message": message.strip()}}
            for parents, _, message in entries
        ]

    def rules(self, branch):
        if not self.state.get("rulesets", True):
            raise Refusal(403, "Upgrade to GitHub Pro or make this repository public to enable this feature.")
        is_required = self.state.get("signatures", {}).get(branch) == "ruleset"
        return [{"type": "deletion"}, {"type": "required_signatures"}] if is_required else []

    def shown(self, index):
        pull = self.state["pulls"][index]
        return {
            "number": FIRST_PULL + index,
            "state": pull["state"],
            "title": pull.get("title", self.state["title"]),
            "body": pull.get("body") or None,
            "draft": pull.get("draft", False),
            "html_url": f"https://github.example/acme/app/pull/{FIRST_PULL + index}",
            "base": {"ref": pull.get("base", "main")},
            "head": {"ref": pull["head"], "sha": self.git("rev-parse", pull["head"]) or pull.get("sha", "0" * 40)},
        }

    def list_pulls(self):
        """A `head` with no owner is ignored."""
        head, wanted = self.query.get("head", ""), self.query.get("state", "open")
        return [
            self.shown(index)
            for index, pull in reversed(list(enumerate(self.state["pulls"])))
            if wanted in ("all", pull["state"]) and (":" not in head or head == f"acme:{pull['head']}")
        ]

    def check_text(self):
        if len(self.content.get("body", "")) > 65_536:
            raise invalid("body is too long (maximum is 65536 characters)")
        if not 0 < len(self.content.get("title", "unchanged").strip()) <= 256:
            raise invalid("title is missing, or too long (maximum is 256 characters)")

    def create_pull(self):
        head, base = self.content["head"], self.content["base"]
        if self.token == "job-token" and not self.state["actions_may_open"]:
            raise Refusal(403, "GitHub Actions is not permitted to create or approve pull requests.")
        if any(pull["head"] == head and pull["state"] == "open" for pull in self.state["pulls"]):
            raise invalid(f"A pull request already exists for acme:{head}.")
        if not self.git("rev-list", f"{base}..{head}"):
            raise invalid(f"No commits between {base} and {head}")
        if self.content.get("draft") and not self.state.get("drafts", True):
            raise invalid("Draft pull requests are not supported in this repository.")
        self.check_text()
        added = {"token": self.token, "state": "open", "sha": self.git("rev-parse", head)}
        self.state["pulls"].append({"draft": False} | self.content | added)
        return self.shown(len(self.state["pulls"]) - 1)

    def update_pull(self, index):
        """It takes no `draft`."""
        self.check_text()
        self.state["pulls"][index] |= {key: self.content[key] for key in ("title", "body") if key in self.content}
        return self.shown(index)

    def create_commit(self):
        tree, parents = self.content["tree"], self.content.get("parents", [])
        if self.git("cat-file", "-t", tree) != "tree":
            raise Refusal(422, "Tree SHA does not exist")
        if any(self.git("cat-file", "-t", parent) != "commit" for parent in parents):
            raise Refusal(422, "Parent SHA does not exist or is not a commit object")
        is_bot = self.token == "job-token"
        is_custom = self.content.keys() & {"author", "committer", "signature"}
        signs = is_bot and not is_custom and self.state.get("signs", True)
        bot = {"name": "github-actions[bot]", "email": self.state.get("bot_email", BOT_EMAIL)}
        author = self.content.get("author") or (bot if is_bot else {"name": "Mona", "email": "mona@example.com"})
        text = f"tree {tree}\n" + "".join(f"parent {parent}\n" for parent in parents)
        text += f"author {author['name']} <{author['email']}> 1800000000 +0000\n"
        text += "committer GitHub <noreply@github.com> 1800000000 +0000\n"
        text += f"{SIGNATURE if signs else ''}\n{self.content['message']}"
        sha = self.git("hash-object", "-w", "-t", "commit", "--stdin", stdin=text.encode())
        verification = {"verified": signs, "reason": "valid" if signs else "unsigned"}
        return {"sha": sha, "author": author, "tree": {"sha": tree}, "verification": verification}

    def graphql(self, query, variables):
        """An error comes with status 200, beside whatever data could be read."""
        if "markPullRequestReadyForReview" in query:
            self.state["pulls"][int(variables["id"].removeprefix("PR_"))]["draft"] = False
            return {"data": {"markPullRequestReadyForReview": {"clientMutationId": None}}}
        if found := re.search(r"pullRequest\(number: (\d+)\)", query):
            index = int(found[1]) - FIRST_PULL
            converted = self.state["pulls"][index].get("converted_to_draft")
            events = {"nodes": [{"__typename": "ConvertToDraftEvent"}] if converted else []}
            return {"data": {"repository": {"pullRequest": {"id": f"PR_{index}", "timelineItems": events}}}}
        if found := re.search(r'qualifiedName: "refs/heads/(.*?)"', query):
            return self.protection(found[1])
        if "pullRequestTemplates" in query and "owners_template" in self.state:
            return {"data": {"repository": {"pullRequestTemplates": [{"body": self.state["owners_template"]}]}}}
        return {"data": {"repository": None}, "errors": [{"type": "NOT_FOUND", "message": "Could not resolve"}]}

    def protection(self, branch):
        """The person is an administrator, on whom no rule is enforced. The workflow may not read the rule itself."""
        if not self.git("rev-parse", "--verify", f"refs/heads/{branch}"):
            return {"data": {"repository": {"ref": None}}}
        ref = {"refUpdateRule": None, "branchProtectionRule": None}
        reply = {"data": {"repository": {"ref": ref}}}
        is_required = self.state.get("signatures", {}).get(branch) == "classic"
        if is_required and self.token == "user-token":
            ref["branchProtectionRule"] = {"requiresCommitSignatures": True}
        elif is_required:
            ref["refUpdateRule"] = {"requiresSignatures": True}
            reply["errors"] = [{"type": "FORBIDDEN", "message": "Resource not accessible by integration"}]
        return reply


class Handler(BaseHTTPRequestHandler):
    def handle_any(self):
        url, content = urlsplit(self.path), self.read_content()
        with self.server.lock:
            file = self.server.root / "github.json"
            saved = file.read_text()
            state = json.loads(saved)
            serve = self.serve_git if url.path.startswith("/acme/app.git/") else self.serve_api
            status, headers, reply = serve(state, url, content)
            if state != json.loads(saved):
                file.with_suffix(".new").write_text(json.dumps(state))
                file.with_suffix(".new").replace(file)
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(reply)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply)

    do_GET = do_POST = do_PATCH = handle_any

    def read_content(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size))
            self.rfile.readline()
        self.rfile.readline()
        return b"".join(chunks)

    def serve_api(self, state, url, content):
        # Enterprise Server has /api/v3 and /api/graphql.
        path = re.sub(r"^/(api/v3/(?!graphql)|api/(?=graphql))?", "", url.path)
        call, outage = f"{self.command} {path}", (502, {"Content-Type": "text/html"}, b"<h1>Unicorn!</h1>")
        if re.search(state.get("down") or "$^", call):
            return outage
        token = self.headers.get("Authorization", "").partition(" ")[2]
        query, accept = dict(parse_qsl(url.query)), self.headers.get("Accept", "")
        api = Api(self.server.root, state, token, accept, query, json.loads(content or "{}"))
        try:
            status = 201 if self.command == "POST" and path != "graphql" else 200
            reply = api.answer(self.command, path)
        except Refusal as refusal:
            status, reply = refusal.status, refusal.reply
        if re.search(state.get("loses_reply") or "$^", call):
            return outage
        return status, {"Content-Type": "application/json"}, json.dumps(reply).encode()

    def serve_git(self, state, url, content):
        """The repository is private."""
        login = base64.b64decode(self.headers.get("Authorization", "").partition(" ")[2]).decode()
        token = login.partition(":")[2]
        if token not in TOKENS:
            return 401, {"WWW-Authenticate": 'Basic realm="GitHub"'}, b"Invalid username or token."
        if url.path.endswith("/git-receive-pack"):
            state.setdefault("pushes", []).append(token)
        env = GIT_ENV | {
            "GIT_PROJECT_ROOT": str(self.server.root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
            "PATH_INFO": url.path.replace("/acme/app.git", "/origin.git"),
            "QUERY_STRING": url.query,
            "REQUEST_METHOD": self.command,
            "REMOTE_USER": "x-access-token",
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
        }
        printed = subprocess.run(["git", "http-backend"], env=env, input=content, capture_output=True).stdout
        head, _, reply = printed.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return int(headers.pop("Status", "200").split()[0]), headers, reply

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    def __init__(self, root, port):
        super().__init__(("127.0.0.1", port), Handler)
        self.root, self.lock = Path(root), threading.Lock()
        self.url = f"http://127.0.0.1:{self.server_port}"

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.shutdown()
        self.server_close()


def serve(root, port=0):
    """It is already answering, at `.url`. End it with `.close()`, or use it in a `with`."""
    server = Server(root, port)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    return server


if __name__ == "__main__":
    Server(sys.argv[1], int(sys.argv[2])).serve_forever()
