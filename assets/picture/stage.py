"""A small project, and a stand-in for Ollama that plays a script about it."""

import json
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

MODEL = "scripted"
FILES = {
    "total.py": """def total(prices, rate):
    amount = 0
    for price in prices:
        amount += round(price * (1 + rate), 2)
    return amount
""",
    "test_total.py": """import unittest
from total import total


class Totals(unittest.TestCase):
    def test_three_items(self):
        self.assertEqual(total([1.05] * 3, 0.07), 3.37)
""",
    "baskets.py": "import time\n\ntime.sleep(600)\n",
    ".gitignore": "__pycache__\n",
}
ANSWER = """Each line was **rounded before** the lines were added, so three items \
drifted by a cent. Now `total` rounds once:

```python
return round(amount, 2)  # once per invoice
```
"""

Reply = dict[str, object]


def calling(text: str, name: str, **arguments: object) -> Reply:
    call = {"function": {"name": name, "arguments": arguments}}
    return {"content": text, "tool_calls": [call]}


def script() -> dict[str, list[Reply]]:
    """What each agent says, in order. One that has run out thinks for ever."""
    items = ["Find why the totals differ", "Round once, after tax", "Cover refunds"]
    return {
        "scout": [
            calling(
                "",
                "mail",
                action="send",
                to=["human"],
                subject="VAT rules",
                body="Rounding is per invoice, not per line.",
            ),
            {"content": "Round once, on the invoice's total."},
        ],
        "tester": [calling("", "shell", command="python3 baskets.py")],
        "lead": [
            {"content": "Noted."},
            calling("", "plan", action="set", items=items, risk="low"),
            calling("", "read", path="total.py"),
            calling("", "plan", action="done", id=1),
            calling(
                "",
                "edit",
                path="total.py",
                old_string="round(price * (1 + rate), 2)\n    return amount",
                new_string="price * (1 + rate)\n    return round(amount, 2)",
            ),
            calling(ANSWER, "plan", action="done", id=2),
        ],
    }


def make_project(folder: Path) -> None:
    folder.mkdir()
    for name, text in FILES.items():
        (folder / name).write_text(text)
    author = ["-c", "user.name=troop", "-c", "user.email=troop@example.org"]
    for words in (["init", "-qb", "main"], ["add", "."], ["commit", "-qm", "Start"]):
        subprocess.run(["git", *author, *words], cwd=folder, check=True)


def serve() -> str:
    """Starts the server on a free loopback port, and gives its address."""
    replies = script()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            listed = {"name": MODEL, "model": MODEL, "size": 1, "details": {}}
            models = [listed] if self.path == "/api/tags" else []
            self.answer({"version": "0.24.0", "models": models})

        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["content-length"]))
            request = json.loads(body)
            if self.path == "/api/show":
                facts = {
                    "general.architecture": "llama",
                    "general.parameter_count": 8_000_000_000,
                    "llama.context_length": 32768,
                }
                self.answer(
                    {"details": {}, "capabilities": ["completion", "tools"], "model_info": facts}
                )
                return
            reply: Reply = {"content": ""}
            if request["options"].get("num_predict") != 1:
                system = request["messages"][0]["content"]
                who = next((it for it in replies if f"{it}, an avatar" in system), "lead")
                if not replies[who]:
                    threading.Event().wait()
                reply = replies[who].pop(0)
            written = len(json.dumps(reply)) // 4
            time.sleep(written / 100)
            self.answer(
                {
                    "message": {"role": "assistant", **reply},
                    "done": True,
                    "done_reason": "stop",
                    "prompt_eval_count": len(body) // 4,
                    "eval_count": written,
                    "eval_duration": written * 10_000_000,
                }
            )

        def answer(self, body: Reply) -> None:
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode() + b"\n")

        def log_message(self, format: str, *args: object) -> None:
            """The requests are of no interest."""

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"
