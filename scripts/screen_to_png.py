#!/usr/bin/env python3
"""Draws the output of `tmux capture-pane -e -p`, read from standard input, as a PNG.

Needs Pillow and the DejaVu fonts. Lines, blocks and Braille are drawn as shapes, as terminals do.
"""

import argparse
import re
import sys
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace

from PIL import Image, ImageDraw, ImageFont

Colour = tuple[int, ...]
WIDTH, HEIGHT, MARGIN, FONT_SIZE = 24, 48, 36, 40  # twice the final size, for smooth edges
DARK, LIGHT = (22, 24, 29), (250, 250, 248)
ARMS = {"─": "lr", "│": "ud", "╭": "dr", "╮": "dl", "╰": "ur", "╯": "ul"}
ARMS |= {"┤": "udl", "└": "ur", "┬": "lrd"}
BRAILLE_DOTS = [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (0, 3), (1, 3)]


@dataclass(frozen=True)
class Style:
    colour: Colour | None = None
    bold: bool = False
    dim: bool = False
    reverse: bool = False


def xterm_colour(index: int) -> Colour:
    if index < 16:
        return tuple(190 if index >> bit & 1 else 60 for bit in range(3))
    if index >= 232:
        return (8 + 10 * (index - 232),) * 3
    levels = ((index - 16) // unit % 6 for unit in (36, 6, 1))
    return tuple(55 + 40 * level if level else 0 for level in levels)


def restyle(style: Style, parameters: str) -> Style:
    codes = iter(int(code or 0) for code in parameters.split(";"))
    for code in codes:
        if code == 0:
            style = Style()
        elif code in (1, 2, 22):
            style = replace(style, bold=code == 1, dim=code == 2)
        elif code in (7, 27):
            style = replace(style, reverse=code == 7)
        elif code == 38 and next(codes) == 5:
            style = replace(style, colour=xterm_colour(next(codes)))
        elif 30 <= code <= 39:
            style = replace(style, colour=None if code == 39 else xterm_colour(code - 30))
    return style


def cells(capture: str) -> Iterator[tuple[int, int, str, Style]]:
    style = Style()
    for row, line in enumerate(capture.splitlines()):
        column = 0
        for parameters, character in re.findall(r"\x1b\[([0-9;]*)m|(.)", line):
            if character:
                yield column, row, character, style
                column += 2 if unicodedata.east_asian_width(character) == "W" else 1
            else:
                style = restyle(style, parameters)


def draw_shape(draw: ImageDraw.ImageDraw, x: int, y: int, character: str, ink: Colour) -> bool:
    """Returns whether the character is one of the shapes."""
    if character in ARMS:
        middle = (x + WIDTH // 2, y + HEIGHT // 2)
        ends = {"l": (x, middle[1]), "r": (x + WIDTH, middle[1])}
        ends |= {"u": (middle[0], y), "d": (middle[0], y + HEIGHT)}
        for arm in ARMS[character]:
            draw.line([middle, ends[arm]], ink, 3)
    elif "▁" <= character <= "█":
        top = y + HEIGHT - HEIGHT * (ord(character) - ord("▁") + 1) // 8
        draw.rectangle((x, top, x + WIDTH - 1, y + HEIGHT - 1), ink)
    elif "\u2800" <= character <= "\u28ff":
        for bit, (across, down) in enumerate(BRAILLE_DOTS):
            if ord(character) >> bit & 1:
                left, top = x + 2 + across * WIDTH // 2, y + 2 + down * HEIGHT // 4
                draw.ellipse((left, top, left + 7, top + 7), ink)
    else:
        return False
    return True


def render(capture: str, paper: Colour, pen: Colour) -> Image.Image:
    screen = list(cells(capture))
    columns = 1 + max(cell[0] for cell in screen)
    rows = 1 + max(cell[1] for cell in screen)
    image = Image.new("RGB", (columns * WIDTH + 2 * MARGIN, rows * HEIGHT + 2 * MARGIN), paper)
    draw = ImageDraw.Draw(image)
    fonts = [ImageFont.truetype(f"DejaVuSansMono{cut}.ttf", FONT_SIZE) for cut in ("", "-Bold")]
    for column, row, character, style in screen:
        x, y = MARGIN + column * WIDTH, MARGIN + row * HEIGHT
        ink = style.colour or pen
        if style.dim:
            ink = tuple((3 * ink[i] + 2 * paper[i]) // 5 for i in range(3))
        if style.reverse:
            draw.rectangle((x, y, x + WIDTH - 1, y + HEIGHT - 1), ink)
            ink = paper
        if not draw_shape(draw, x, y, character, ink):
            draw.text((x, y), character, ink, fonts[style.bold])
    return image.reduce(2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("png")
    parser.add_argument("--light", action="store_true", help="dark text on a light background")
    arguments = parser.parse_args()
    paper, pen = (LIGHT, DARK) if arguments.light else (DARK, (222, 224, 228))
    render(sys.stdin.buffer.read().decode(), paper, pen).save(arguments.png, optimize=True)


if __name__ == "__main__":
    main()
