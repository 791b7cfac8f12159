"""Makes scanned, encrypted, damaged and hostile files of the sound documents in the current folder."""

import io
import struct
import zipfile
import zlib
from pathlib import Path

import pypdf
from msoffcrypto.format.ooxml import OOXMLFile
from PIL import Image, ImageDraw
from pypdf.generic import ArrayObject, NameObject
from reportlab.pdfgen.canvas import Canvas

MIB = 1 << 20


def scanned() -> None:
    image = Image.new("L", (600, 800), "white")
    ImageDraw.Draw(image).text((50, 50), "Only an eye can read this.")
    image.save("scanned.pdf")
    mixed = pypdf.PdfWriter(clone_from="reportlab.pdf")
    mixed.merge(1, "scanned.pdf")
    stamped = Canvas("stamped.pdf", (600, 800))
    stamped.drawInlineImage(image, 0, 0)
    stamped.drawString(50, 20, "Scanned by the front desk")
    stamped.save()
    mixed.append("stamped.pdf")
    mixed.write("partly-scanned.pdf")


def encrypted() -> None:
    pdf = pypdf.PdfWriter(clone_from="reportlab.pdf")
    pdf.encrypt("secret", algorithm="AES-256")
    pdf.write("encrypted.pdf")
    with open("python.docx", "rb") as plain, open("encrypted.docx", "wb") as out:
        OOXMLFile(plain).encrypt("secret", out)


def unmapped() -> None:
    pdf = pypdf.PdfWriter(clone_from="libreoffice.pdf")
    for page in pdf.pages:
        for font in page["/Resources"]["/Font"].values():
            font.get_object().pop("/ToUnicode", None)
    pdf.write("unmapped.pdf")


def looping() -> None:
    def with_forms(name: str, draws: dict[str, list[str]]) -> None:
        canvas = Canvas(name)
        for form, others in draws.items():
            canvas.beginForm(form)
            for other in others:
                canvas.doForm(other)
            canvas.endForm()
        canvas.doForm(next(iter(draws)))
        canvas.save()

    with_forms("loop.pdf", {"ping": ["pong"], "pong": ["ping"]})
    with_forms("laughs.pdf", {f"f{level}": [f"f{level + 1}"] * 10 for level in range(12)} | {"f12": []})
    pdf = pypdf.PdfWriter(clone_from="reportlab.pdf")
    pages = pdf.root_object.raw_get("/Pages")
    pages.get_object()[NameObject("/Kids")] = ArrayObject([pages, pages])
    pdf.write("page-loop.pdf")


def with_part(source: str, name: str, content: bytes) -> bytes:
    """The archive with one part replaced, which becomes its last."""
    out = io.BytesIO()
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as new:
        for other in old.namelist():
            if other != name:
                new.writestr(other, old.read(other))
        new.writestr(name, content)
    return out.getvalue()


def bombs() -> None:
    spaces = b" " * (300 * MIB)
    for kind, part in (("docx", "word/document.xml"), ("xlsx", "xl/worksheets/sheet1.xml")):
        bomb = bytearray(with_part(f"python.{kind}", part, spaces))
        Path(f"bomb.{kind}").write_bytes(bomb)
        # The part's unpacked size, in its own header and in the directory.
        for signature, offset in ((b"PK\x03\x04", 22), (b"PK\x01\x02", 24)):
            struct.pack_into("<I", bomb, bomb.rindex(signature) + offset, 1000)
        Path(f"lying-bomb.{kind}").write_bytes(bomb)
    Path("torn-comments.xlsx").write_bytes(with_part("annotated.xlsx", "xl/comments1.xml", b"<comments>"))
    nested = b"<document>" + b"<p>" * 50_000 + b"</p>" * 50_000 + b"</document>"
    Path("nested.docx").write_bytes(with_part("python.docx", "word/document.xml", nested))

    pdf = pypdf.PdfWriter(clone_from="libreoffice.pdf")
    pdf.pages[0]["/Contents"]._data = zlib.compress(spaces, 1)
    pdf.write("bomb.pdf")


scanned()
encrypted()
unmapped()
looping()
bombs()
