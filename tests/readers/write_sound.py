"""Writes sound documents into the current folder, each with the program that people use for it."""

import datetime
import subprocess
import tempfile
import zlib
from pathlib import Path

import docx
import openpyxl
import openpyxl.comments
import pptx
import pptx.chart.data
import pypdf
import xlsxwriter
from reportlab import platypus
from reportlab.lib.styles import ParagraphStyle
from reportlab.pdfbase import cidfonts, pdfmetrics, ttfonts
from reportlab.pdfgen.canvas import Canvas

ACCENTS = "Le garçon naïf a déjà goûté à Zürich."
JAPANESE = "東京の天気は晴れです。"
CHINESE = "我们的报告已经完成。"
TABLE = [["Region", "Product", "Units"], ["North", "Anvils", "120"], ["South", "Kettles", "75"]]
# Far wider than a column, and free to break within its long words.
PROSE = "The {} office finds its in-ter-na-tion-al re-spon-si-bil-i-ties ex-traor-di-nar-i-ly dif-fi-cult. "
LEFT, RIGHT = (PROSE.replace("-", "\N{SOFT HYPHEN}").format(side) * 6 for side in ("western", "eastern"))


def with_reportlab() -> None:
    pdfmetrics.registerFont(ttfonts.TTFont("DejaVu", "DejaVuSerif.ttf"))
    for name in ("HeiseiMin-W3", "STSong-Light"):
        pdfmetrics.registerFont(cidfonts.UnicodeCIDFont(name))

    def paragraph(text: str, font: str = "Times-Roman", size: int = 11) -> platypus.Paragraph:
        style = ParagraphStyle("", fontName=font, fontSize=size, leading=size * 1.2, spaceAfter=12)
        return platypus.Paragraph(text, style)

    document = platypus.BaseDocTemplate("reportlab.pdf")
    whole = platypus.PageTemplate("whole", [platypus.Frame(50, 50, 500, 740)])
    columns = platypus.PageTemplate("columns", [platypus.Frame(left, 50, 200, 740) for left in (50, 270)])
    document.addPageTemplates([whole, columns])
    first = [
        paragraph("Annual report", size=22),
        paragraph(ACCENTS),
        paragraph(JAPANESE, "HeiseiMin-W3"),
        paragraph(CHINESE, "STSong-Light"),
        paragraph("An e\N{LATIN SMALL LIGATURE FFI}cient work\N{LATIN SMALL LIGATURE FL}ow.", "DejaVu"),
        platypus.Table(TABLE, colWidths=100),
    ]
    second = [paragraph(LEFT), platypus.FrameBreak(), paragraph(RIGHT)]
    document.build([*first, platypus.NextPageTemplate("columns"), platypus.PageBreak(), *second])

    restricted = pypdf.PdfWriter(clone_from="reportlab.pdf")
    restricted.encrypt(user_password="", owner_password="owner", algorithm="AES-128")
    restricted.write("restricted.pdf")


def typeset() -> None:
    """Places each piece by itself, as TeX does."""
    canvas = Canvas("typeset.pdf")

    def draw(x: float, y: float, text: str, size: int = 10) -> float:
        canvas.setFont("Times-Roman", size)
        canvas.drawString(x, y, text)
        return x + canvas.stringWidth(text)

    draw(50, 700, "A well-known bridge, and a well-")
    draw(50, 688, "known harbour")
    draw(draw(draw(50, 600, "It weighs 10"), 604, "6", size=7), 600, " tonnes")
    draw(50, 500, "Preface . . . . . . . . . . . . 12")
    end = draw(50, 400, "A caf")
    draw(end + 0.5, 400, "\N{ACUTE ACCENT}")
    draw(end, 400, "e")
    canvas.drawString(50, 300, "SPACED TITLE", charSpace=3)
    draw(50, 50, "The column ends in extra-")
    draw(300, 700, "ordinary words")
    canvas.save()


def with_python_docx() -> None:
    document = docx.Document()
    document.styles["Normal"].font.name = "DejaVu Serif"
    document.add_heading("Annual report", 1)
    for text in (ACCENTS, JAPANESE, CHINESE, "שלום עולם"):
        document.add_paragraph(text)
    split = document.add_paragraph("An efficient work")
    split.add_run("flow.").bold = True
    for text in ("Order steel", "Light the forge"):
        document.add_paragraph(text, "List Number")
    table = document.add_table(len(TABLE), len(TABLE[0]))
    for row, texts in zip(table.rows, TABLE, strict=True):
        for cell, text in zip(row.cells, texts, strict=True):
            cell.text = text
    columns = document.add_section()._sectPr.xpath("./w:cols")[0]
    columns.set(docx.oxml.ns.qn("w:num"), "2")
    document.add_paragraph(LEFT).add_run().add_break(docx.enum.text.WD_BREAK.COLUMN)
    document.add_paragraph(RIGHT)
    document.sections[0].footer.paragraphs[0].text = "Printed in Ghent"
    document.save("python.docx")


def with_libreoffice() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        for kind in ("pdf", "odt", "docx"):
            profile = f"-env:UserInstallation={Path(scratch).as_uri()}/profile"
            command = ["soffice", profile, "--headless", "--convert-to", kind, "--outdir", scratch, "python.docx"]
            subprocess.run(command, check=True)
            Path(f"libreoffice.{kind}").write_bytes(Path(scratch, f"python.{kind}").read_bytes())

    # As other programs write them: without the checksum, and without the last block.
    pdf = pypdf.PdfWriter(clone_from="libreoffice.pdf")
    first, second = (page["/Contents"] for page in pdf.pages)
    first._data = first._data[:-4]
    compressor = zlib.compressobj()
    second._data = compressor.compress(second.get_data()) + compressor.flush(zlib.Z_SYNC_FLUSH)
    pdf.write("unfinished-streams.pdf")


def with_openpyxl() -> None:
    workbook = openpyxl.Workbook()
    sales = workbook.active
    sales.title = "Sales"
    for row in TABLE:
        sales.append(row)
    workbook.create_sheet("Empty")
    plan = workbook.create_sheet("Prévisions")
    plan.append([ACCENTS, JAPANESE, "a|b", "Far"])
    plan.append([datetime.date(2024, 2, 29), 0.1 + 0.2, 0.075, True])
    plan["C2"].number_format = "0.0%"
    plan["B2"].comment = openpyxl.comments.Comment("Ask the auditor.", "Ada")
    plan["XFD1048576"] = "corner"
    workbook.save("python.xlsx")

    uncalculated = openpyxl.Workbook()
    uncalculated.active.append([2, 3, "=A1+B1"])
    uncalculated.save("formulas.xlsx")


def with_xlsxwriter() -> None:
    with xlsxwriter.Workbook("annotated.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_column("A1", [3, 4])
        sheet.write_comment("A1", "first\r\nsecond _x0041_")
        sheet.write_comment("A2", "[Thread]\n\nLearn more: https://example.com/?linkid=870924\n\nComment: Why four?")
        sheet.insert_textbox("C1", "Provisional figures")
        charts = [workbook.add_chart({"type": "pie"}) for _ in range(2)]
        for chart, title in zip(charts, ["By season", "By region"], strict=True):
            chart.add_series({"values": "=Sheet1!A1:A2"})
            chart.set_title({"name": title})
        sheet.insert_chart("C9", charts[0])
        workbook.add_chartsheet().set_chart(charts[1])


def with_python_pptx() -> None:
    deck = pptx.Presentation()
    first = deck.slides.add_slide(deck.slide_layouts[1])
    first.shapes.title.text = "Annual report"
    first.placeholders[1].text = f"{ACCENTS}\n{JAPANESE}"
    first.notes_slide.notes_text_frame.text = "Mention the harbour."
    second = deck.slides.add_slide(deck.slide_layouts[6])
    table = second.shapes.add_table(len(TABLE), len(TABLE[0]), 0, 0, 6_000_000, 2_000_000).table
    for row, texts in zip(table.rows, TABLE, strict=True):
        for cell, text in zip(row.cells, texts, strict=True):
            cell.text = text
    figures = pptx.chart.data.CategoryChartData()
    figures.categories = ["Spring", "Autumn"]
    figures.add_series("Turnover", [10, 12.5])
    third = deck.slides.add_slide(deck.slide_layouts[6])
    chart = third.shapes.add_chart(pptx.enum.chart.XL_CHART_TYPE.PIE, 0, 0, 6_000_000, 4_000_000, figures).chart
    chart.chart_title.text_frame.text = "By season"
    deck.save("python.pptx")


with_reportlab()
typeset()
with_python_docx()
with_libreoffice()
with_openpyxl()
with_xlsxwriter()
with_python_pptx()
