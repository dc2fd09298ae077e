"""Runs a program on a pseudo-terminal, and draws its screen."""

import os
import pty
import select
import subprocess
import termios
import time
from functools import cache
from pathlib import Path

import pyte
from PIL import Image, ImageDraw, ImageFont

CELL_WIDTH, CELL_HEIGHT, FONT_SIZE, MARGIN = 18, 36, 30, 18
PATIENCE_SECONDS = 30


@cache
def font(glyph: str, bold: bool, italic: bool) -> ImageFont.FreeTypeFont:
    """DejaVu, from the system's fonts. Only its proportional face has braille."""
    if "\u2800" <= glyph <= "\u28ff":
        return ImageFont.truetype("DejaVuSans.ttf", FONT_SIZE)
    face = ("Bold" if bold else "") + ("Oblique" if italic else "")
    return ImageFont.truetype(f"DejaVuSansMono{face and '-'}{face}.ttf", FONT_SIZE)


class Terminal:
    def __init__(
        self, command: list[str], folder: Path, env: dict[str, str], size: tuple[int, int]
    ) -> None:
        self.screen = pyte.Screen(*size)
        self.stream = pyte.ByteStream(self.screen)
        self.keyboard, tty = pty.openpty()
        termios.tcsetwinsize(tty, (size[1], size[0]))
        self.process = subprocess.Popen(
            command, cwd=folder, env=env, stdin=tty, stdout=tty, stderr=tty, start_new_session=True
        )
        os.close(tty)

    def send(self, keys: str, until: str) -> None:
        """Types, and reads up to the end of a frame that shows `until`."""
        os.write(self.keyboard, keys.encode())
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            if select.select([self.keyboard], [], [], 0.05)[0]:
                self.stream.feed(os.read(self.keyboard, 1 << 16))
            elif any(until in row for row in self.screen.display):
                return
        raise TimeoutError("\n".join([f"no {until!r} in:", *self.screen.display]))

    def picture(self) -> Image.Image:
        """The theme must give every cell both of its colours, as RGB."""
        width, height = self.screen.columns * CELL_WIDTH, self.screen.lines * CELL_HEIGHT
        paper = "#" + self.screen.buffer[0][0].bg
        image = Image.new("RGB", (width + 2 * MARGIN, height + 2 * MARGIN), paper)
        draw = ImageDraw.Draw(image)
        cells = [
            (MARGIN + column * CELL_WIDTH, MARGIN + row * CELL_HEIGHT, cell)
            for row, line in self.screen.buffer.items()
            for column, cell in line.items()
        ]
        for x, y, cell in cells:
            corner = (x + CELL_WIDTH - 1, y + CELL_HEIGHT - 1)
            draw.rectangle((x, y, *corner), fill="#" + cell.bg)
        for x, y, cell in cells:
            face = font(cell.data, cell.bold, cell.italics)
            draw.text((x, y), cell.data, font=face, fill="#" + cell.fg)
            if cell.underscore:
                rule = (x, y + CELL_HEIGHT - 3, x + CELL_WIDTH - 1, y + CELL_HEIGHT - 2)
                draw.rectangle(rule, fill="#" + cell.fg)
        return image
