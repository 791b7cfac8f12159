"""Writes 1,000 different PDFs of the words of docs/, with reportlab and LibreOffice: `write_pdfs.py FOLDER`."""

import html
import random
import re
import subprocess
import sys
import tempfile
import textwrap
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from PIL import Image
from reportlab.pdfbase import cidfonts, pdfmetrics, ttfonts
from reportlab.pdfgen.canvas import Canvas

BY_REPORTLAB, BY_LIBREOFFICE = 850, 150
DOCS = sorted((Path(__file__).parents[2] / "docs").glob("*.md"))
WORDS = re.findall(r"[A-Za-z]+[,.]?", " ".join(page.read_text() for page in DOCS))
JAPANESE = "東京の天気は晴れです。今年の売上と来年の計画について会議で報告しました。"
EMBEDDED = ["DejaVuSerif", "DejaVuSans", "DejaVuSansMono"]
CJK = "HeiseiMin-W3"


def prose(chance: random.Random, words: int) -> str:
    start = chance.randrange(len(WORDS) - words)
    return " ".join(WORDS[start : start + words])


def page_count(chance: random.Random) -> int:
    """Most are short, and a few are long."""
    return min(100, 1 + int(chance.lognormvariate(1.3, 1.0)))


def table(chance: random.Random, rows: int) -> list[list[str]]:
    return [[prose(chance, 1), *(f"{chance.uniform(0, 9999):.2f}" for _ in range(4))] for _ in range(rows)]


def draw_page(canvas: Canvas, chance: random.Random, font: str, columns: int) -> None:
    canvas.setFont(font, 16)
    canvas.drawString(50, 790, prose(chance, 5))
    canvas.setFont(font, 9)
    for column in range(columns):
        words = JAPANESE * 40 if font == CJK else prose(chance, 400)
        text = canvas.beginText(50 + column * 260, 760)
        text.textLines(textwrap.wrap(words, (48 if font == CJK else 84) // columns)[:42])
        canvas.drawText(text)
    below = chance.random()
    if below < 0.3:
        canvas.grid(list(range(45, 546, 100)), list(range(46, 257, 14)))
        for row, cells in enumerate(table(chance, 15)):
            for column, cell in enumerate(cells):
                canvas.drawString(50 + column * 100, 246 - row * 14, cell)
    elif below < 0.4:
        canvas.lines([[chance.uniform(50, 250) for _ in range(4)] for _ in range(300)])
    elif below < 0.5:
        with tempfile.NamedTemporaryFile(suffix=".jpg") as photo:
            Image.frombytes("RGB", (300, 200), chance.randbytes(180_000)).save(photo.name)
            canvas.drawImage(photo.name, 50, 50)
    canvas.showPage()


def with_reportlab(path: Path) -> None:
    chance = random.Random(path.name)
    font = chance.choice([*EMBEDDED, "Helvetica", "Times-Roman"] * 4 + [CJK])
    if font not in pdfmetrics.getRegisteredFontNames() and font in [*EMBEDDED, CJK]:
        pdfmetrics.registerFont(cidfonts.UnicodeCIDFont(font) if font == CJK else ttfonts.TTFont(font, f"{font}.ttf"))
    canvas, columns = Canvas(str(path)), chance.choice([1, 1, 2])
    for _ in range(page_count(chance)):
        draw_page(canvas, chance, font, columns)
    canvas.save()


def web_page(chance: random.Random) -> str:
    parts = ['<meta charset="utf-8">']
    for _ in range(page_count(chance)):
        parts.append(f"<h2>{prose(chance, 4)}</h2>")
        parts += [f"<p align=justify><i>{prose(chance, 3)}</i> {html.escape(prose(chance, 90))}</p>" for _ in range(4)]
        if chance.random() < 0.3:
            parts += ["<table border=1>", *("<tr><td>" + "<td>".join(row) for row in table(chance, 8)), "</table>"]
        if chance.random() < 0.1:
            parts.append(f"<p>{JAPANESE * 5}</p>")
    return "\n".join(parts)


def with_libreoffice(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        pages = [Path(scratch, f"libreoffice-{number}.html") for number in range(BY_LIBREOFFICE)]
        for page in pages:
            page.write_text(web_page(random.Random(page.name)))
        command = ["soffice", f"-env:UserInstallation={Path(scratch).as_uri()}/profile", "--headless"]
        subprocess.run([*command, "--convert-to", "pdf", "--outdir", folder, *pages], check=True, capture_output=True)


def main() -> None:
    unfinished = Path(f"{sys.argv[1]}.unfinished")
    unfinished.mkdir(parents=True, exist_ok=True)
    with ProcessPoolExecutor() as pool:
        converted = pool.submit(with_libreoffice, unfinished)
        list(pool.map(with_reportlab, [unfinished / f"reportlab-{number}.pdf" for number in range(BY_REPORTLAB)]))
        converted.result()
    unfinished.rename(sys.argv[1])


if __name__ == "__main__":
    main()
