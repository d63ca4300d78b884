"""A table, given as rows of text and floats, in the forms in which people save it."""

import io
import zipfile

import numpy as np
import openpyxl


def text(rows, separator="\t", decimal=".", end="\n", missing="", pad=""):
    def cell(value):
        if isinstance(value, float):
            return missing if np.isnan(value) else pad + repr(value).replace(".", decimal)
        special = separator in value or '"' in value
        return '"' + value.replace('"', '""') + '"' if special else value + pad

    return "".join(separator.join(map(cell, row)) + end for row in rows)


def zipped(content):
    with io.BytesIO() as buffer:
        with zipfile.ZipFile(buffer, "w") as archive:
            archive.writestr("inner.tsv", content)
        return buffer.getvalue()


def workbook(rows, above=(), left=0):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    for row in [*above, *rows]:
        book.active.append([None] * left + [None if cell != cell else cell for cell in row])
    book.save(buffer)
    return buffer.getvalue()


def capitals(name):
    """Sample ids such as s1 stay as they are."""
    return name if name[0] == "s" and name[-1].isdigit() else name.upper()


def blank(rows):
    return [""] * len(rows[0])


FORMS = {
    "plain.tsv": text,
    "comma.csv": lambda rows: text(rows, ","),
    "tabs.csv": text,
    "german.csv": lambda rows: text(rows, ";", ","),
    "german.txt": lambda rows: text(rows, "\t", ","),
    "pipes.txt": lambda rows: text(rows, "|"),
    "spaces.txt": lambda rows: text(rows, " ", missing="NA"),
    "aligned.txt": lambda rows: text(rows, " ", missing="NA", pad="  "),
    "bom.csv": lambda rows: text(rows, ",").encode("utf-8-sig"),
    "excel.txt": lambda rows: text(rows, end="\r\n").encode("utf-16"),
    "big-endian.txt": lambda rows: ("\ufeff" + text(rows)).encode("utf-16-be"),
    "crlf.tsv": lambda rows: text(rows, end="\r\n"),
    "mac.tsv": lambda rows: text(rows, end="\r"),
    "unended.tsv": lambda rows: text(rows)[:-1],
    "title.tsv": lambda rows: "Table S1, all of it\n\n" + text(rows),
    "title.csv": lambda rows: "Table S1, all of it\n" + text(rows, ","),
    "padded-title.csv": lambda rows: text([["Table S1", *blank(rows)[1:]], blank(rows), *rows], ","),
    "two-headers.csv": lambda rows: text([["Pair", "", "Result", *blank(rows)[3:]], *rows], ","),
    "id-last.csv": lambda rows: text([row[1:] + row[:1] for row in rows], ","),
    "row-numbers.csv": lambda rows: text([[str(number or ""), *row] for number, row in enumerate(rows)], ","),
    "comments.tsv": lambda rows: "# made by\ta\ttool\n## version 2\n" + text(rows),
    "excel-hint.csv": lambda rows: "sep=;\n" + text(rows, ";"),
    "empty-lines.tsv": lambda rows: "\n" + text(rows, end="\n\n") + "  \n",
    "empty-rows.csv": lambda rows: text([*rows[:3], blank(rows), *rows[3:], blank(rows)], ","),
    "empty-columns.csv": lambda rows: text([["", *row, "", ""] for row in rows], ","),
    "trailing-separator.tsv": lambda rows: text([rows[0], *([*row, ""] for row in rows[1:])]),
    "padded.tsv": lambda rows: text(rows, pad=" "),
    "upper.tsv": lambda rows: text([list(map(capitals, rows[0])), *rows[1:]]),
    "minus.tsv": lambda rows: text(rows, missing="#N/A").replace("-", "\N{MINUS SIGN}"),
    "packed.tsv.gz": text,
    "packed.zip": lambda rows: zipped(text(rows)),
    "book.xlsx": workbook,
    "titled.xlsx": lambda rows: workbook(rows, [["Table S1"], []], left=1),
}
