"""Makes the README's picture from the running program, with a scripted model.

Needs git, the DejaVu fonts, and `pip install pillow pyte`:

    python3 -B assets/picture/make.py target/release/troop assets/workbench.png [THEME]
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import stage
from terminal import Terminal

SIZE = (128, 34)
CONFIG = """context = 32768
[agents]
take_turns = false
[workbench]
theme = "{theme}"
"""
GOAL = "/goal make the checkout tests pass --check 'python3 -m unittest -q'"


@contextmanager
def at_work(troop: Path, theme: str) -> Iterator[Terminal]:
    """The workbench in the middle of a goal, with two avatars."""
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder).resolve()
        stage.make_project(home / "shop")
        config = home / "troop/config/config.toml"
        config.parent.mkdir(parents=True)
        config.write_text(CONFIG.format(theme=theme))
        env = {
            "PATH": os.environ["PATH"],
            "HOME": str(home),
            "TROOP_HOME": str(home / "troop"),
            "TROOP_MODEL": stage.MODEL,
            "OLLAMA_HOST": stage.serve(),
            "COLORTERM": "truecolor",
        }
        terminal = Terminal([str(troop)], home / "shop", env, SIZE)
        try:
            terminal.send("", until="(main)")
            terminal.send("/spawn scout Look up how VAT is rounded\r", until="Noted.")
            terminal.send("/spawn tester Try odd baskets on the checkout\r", until="shell")
            terminal.send(f"{GOAL}\r", until="plan done 2")
            terminal.send("also check refunds", until="also check refunds")
            yield terminal
        finally:
            terminal.process.terminate()
            for avatar in ("scout", "tester"):
                suspend = [str(troop), "agent", "suspend", avatar]
                subprocess.run(
                    suspend, cwd=home / "shop", env=env, capture_output=True, check=False
                )
            terminal.process.wait()


if __name__ == "__main__":
    binary, picture, theme = [*sys.argv[1:], "dusk"][:3]
    with at_work(Path(binary).resolve(), theme) as workbench:
        workbench.picture().quantize(256).save(picture, optimize=True)
