"""Runs with an old release on its path, and carries out commands. Its parent is its network and its clock."""

import io
import os
import sys
from contextlib import redirect_stderr, redirect_stdout
from multiprocessing.connection import Connection

import httpx

import agent_dispatch
from agent_dispatch.cli.app import main
from agent_dispatch.cli.options import Outside

parent = Connection(int(sys.argv[1]))


def ask(*question):
    parent.send(question)
    return parent.recv()


class ParentsClock:
    def now(self):
        return ask("now")

    def monotonic(self):
        return self.now().timestamp()

    def sleep(self, seconds):
        ask("sleep", seconds)


def send(request):
    answer = ask("call", request.method, str(request.url), request.headers.multi_items(), request.read())
    if isinstance(answer, str):
        raise getattr(httpx, answer)("The connection failed.", request=request)
    status, headers, body = answer
    return httpx.Response(status, headers=headers, stream=httpx.ByteStream(body))


def run(arguments, env):
    out, err, code = io.TextIOWrapper(io.BytesIO(), "utf-8"), io.StringIO(), 0
    with redirect_stdout(out), redirect_stderr(err):
        try:
            main(arguments, Outside(env, httpx.Client(transport=httpx.MockTransport(send)), ParentsClock()))
        except SystemExit as stopped:
            code = stopped.code
    out.flush()
    return code, out.buffer.getvalue().decode(), err.getvalue()


assert agent_dispatch.__file__.startswith(os.environ["PYTHONPATH"])
while command := parent.recv():
    arguments, env, emulator = command
    os.environ["FIRESTORE_EMULATOR_HOST"] = emulator
    parent.send(("done", *run(arguments, env)))
