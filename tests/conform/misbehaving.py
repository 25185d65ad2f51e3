"""An implementation that misbehaves in the way that its first argument names. It imports nothing slow."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

MODE = sys.argv[1]
GREETING = {"format": "syncproof.adapter/1", "name": MODE}
if MODE == "executes":
    GREETING["features"] = {"executes": True}


def say(message):
    print(message if isinstance(message, str) else json.dumps(message), flush=True)


def forever(stream, text):
    while True:
        stream.write(text)


def leave_a_child():
    child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"])
    Path(sys.argv[2]).write_text(str(child.pid))


def empty_plan(request):
    return {"format": "syncproof.plan/1", "queues": request["topology"]["queues"], "packets": []}


def answer(request):
    reply = {"id": request["id"]}
    match MODE:
        case "exits":
            sys.exit("out of descriptors \x1b[31m[bold]\x00")
        case "executes":
            return reply | {"executed": True}
        case "segfaults":
            os.kill(os.getpid(), signal.SIGKILL)
        case "exits-and-leaves-a-child":
            leave_a_child()
            os._exit(3)
        case "hangs-with-a-child":
            leave_a_child()
            time.sleep(60)
        case "closes-stdout":
            os.close(1)
            time.sleep(60)
        case "hangs":
            time.sleep(60)
        case "floods-stderr":
            forever(sys.stderr, "x" * 4096)
        case "floods-blank-lines":
            forever(sys.stdout, "\n" * 4096)
        case "floods-stdout":
            forever(sys.stdout, "compiling\n")
        case "never-ends-its-line":
            forever(sys.stdout, "x" * 65536)
        case "wrong-id":
            return {"id": request["id"] + 1, "plan": empty_plan(request)}
        case "no-answer":
            return reply
        case "two-answers":
            return reply | {"plan": empty_plan(request), "invalid": "both"}
        case "not-a-plan":
            return reply | {"plan": {"format": "syncproof.plan/1", "packets": 3}}
        case "not-utf-8":
            os.write(1, b'{"id": 1, "invalid": "\xff"}\n')
        case "nests-deeply":
            return '{"id": 1, "plan": {"a": ' + "[" * 100_000
        case "logs-a-lot":
            sys.stderr.write("x" * (1 << 20))
            return reply | {"plan": empty_plan(request), "took_ms": 3, "invalid": None}
        case "crashes-on-odd-ids":
            if request["id"] % 2:
                sys.exit(1)
            return reply | {"plan": empty_plan(request)}
        case "refuses-everything":
            return reply | {"invalid": "no"}
        case "refuses-only-bad-graphs" if any(task["id"] == "faulty" for task in request["graph"]["tasks"]):
            return reply | {"invalid": "bad"}
    return reply | {"unsupported": "not yet", "plan": None}


match MODE:
    case "exits-at-once":
        sys.exit(4)
    case "never-greets":
        time.sleep(60)
    case "greets-in-prose":
        say("Engine 1.0 starting")
    case "greets-from-the-future":
        say(GREETING | {"format": "syncproof.adapter/2"})
    case "misspells-a-feature":
        say(GREETING | {"features": {"many_queus": False}})
    case "never-reads":
        say(GREETING)
        time.sleep(60)
    case _:
        say(GREETING)
for line in sys.stdin:
    say(answer(json.loads(line)))
if MODE == "ignores-the-end":
    leave_a_child()
    time.sleep(60)
