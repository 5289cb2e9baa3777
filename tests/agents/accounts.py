"""The makers' own hosts, by TLS on the namespace's loopback: each renews a made-up login, and has the scripted model.

The replies are what the pinned programs accept. No real account gave them.
"""

import json
import ssl
import threading
import time
from http.server import ThreadingHTTPServer
from pathlib import Path

from model import KEY, Handler, web_token


class Accounts(Handler):
    def do_POST(self):
        self.note()
        if self.path.endswith("/token"):
            token = web_token(time.time() + 3600, KEY)
            tokens = {"access_token": token, "id_token": token, "refresh_token": "made-up-next", "expires_in": 3600}
            return self.answer(tokens | {"scope": "user:inference user:profile"})
        if self.path.endswith("/tokeninfo"):
            return self.answer({"expires_in": 3600, "scope": "all"})
        if self.path.endswith(":loadCodeAssist"):
            return self.answer({"currentTier": {"id": "standard-tier"}, "cloudaicompanionProject": "made-up-project"})
        return super().do_POST()

    def do_GET(self):
        self.note()
        self.refuse(404, {"message": "Not found"})

    def note(self):
        with Path("accounts.jsonl").open("a") as record:
            seen = {"url": self.headers["Host"] + self.path, "account": self.headers["ChatGPT-Account-ID"]}
            print(json.dumps(seen), file=record)

    def answer(self, content):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.reply(200, "application/json", json.dumps(content))


def serve(certificate, script, record):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    server = ThreadingHTTPServer(("127.0.0.1", 443), Accounts)
    server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    server.script, server.record = script, record
    threading.Thread(target=server.serve_forever, daemon=True).start()
