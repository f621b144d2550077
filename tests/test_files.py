import csv
import io
import json
from datetime import date

import openpyxl
import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recover import Candidate, InputError, Recovery
from recover.files.batch import in_clusters, run_batch
from recover.files.columns import Columns
from recover.files.reader import Row, grouped_by, read_rows
from recover.pairs import pair_key

HEADER = ["id", "original_text", "rewritten_text", "rewrite_prompt"]
CELLS = [["007", 'Café, "open"; now', "- one\n- two", "NA"], ["8", "null", "  indented", ""]]
WANTED = [("007", 'Café, "open"; now', "- one\n- two", "NA"), ("8", "null", "  indented", None)]


def table(header=HEADER, cells=CELLS, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows([header, *cells])
    return text.getvalue()


def lines(header=HEADER):
    return "".join(json.dumps(dict(zip(header, row, strict=True)), ensure_ascii=False) + "\n" for row in CELLS)


@pytest.fixture
def read(tmp_path):
    def read(name, content, *columns, encoding="utf-8"):
        (tmp_path / name).write_bytes(content.encode(encoding))
        return read_rows(tmp_path / name, Columns(*columns))

    return read


@pytest.mark.parametrize(
    ("name", "content", "encoding"),
    [
        ("a.csv", table(), "utf-8"),
        ("a.CSV", table(), "utf-8-sig"),
        ("a.csv", table(delimiter=";"), "cp1252"),
        ("a.txt", table(delimiter="\t"), "utf-16"),
        ("a.csv", "sep=;\n" + table(delimiter=";"), "utf-8"),
        ("a.csv", "My pairs, March\n\n" + table(cells=[CELLS[0], [], [""] * 4, HEADER, CELLS[1]]), "utf-8"),
        ("a.csv", table(["ID", " Original Text ", "REWRITE_TEXT", "Prompt"]), "utf-8"),
        ("a.csv", table([*HEADER, ""], [[*row, ""] for row in CELLS], lineterminator="\n"), "utf-8"),
        ("a.jsonl", lines(), "utf-8"),
        ("a.jsonl", "```json\n// Mine\n" + lines().replace("}\n", "},\n") + "```", "utf-8"),
        ("a.csv", f"```csv\n{table()}```", "utf-8"),
        (
            "a.jsonl",
            "\n" + lines(["id", "originalText", "rewritten", "instruction"]).replace("\n", "\r\n"),
            "utf-8-sig",
        ),
        ("a.json", f"[{','.join(lines().splitlines())}]", "utf-8"),
    ],
    ids=range(13),
)
def test_files_as_people_save_them_read_the_same(read, name, content, encoding):
    assert [(r.id, r.original, r.rewritten, r.prompt) for r in read(name, content, encoding=encoding)] == WANTED


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "", "has no rows"),
        ("a.csv", table(["id", "before", "after", "why"]), "found: 'id', 'before'.*--original-column"),
        ("a.csv", table(["gt_rewrite_prompt", *HEADER[1:]]), "'rewrite_prompt' or 'gt_rewrite_prompt'"),
        ("a.csv", table(["original_text", *HEADER[1:]]), "twice"),
        ("a.csv", 'original_text,rewritten_text\n"open,b\nc,d\n', "Line 2 opens a quote"),
        ("a.jsonl", "hello", "Line 1: This is not valid JSON"),
        ("a.pdf", "", "use a .jsonl"),
        ("a.xlsx", "text", "not a readable workbook"),
        ("a.parquet", "text", "not a readable Parquet file"),
        ("a.csv", table(CELLS[0], CELLS[1:]), "found: '007', .*--no-header"),
    ],
    ids=range(10),
)
def test_an_unclear_file_names_the_cause(read, name, content, cause):
    with pytest.raises(InputError, match=cause):
        read(name, content)


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_workbook_and_a_parquet_file_read_like_the_rest(tmp_path):
    rows = [["My pairs"], [], HEADER, CELLS[0], [], [8, *CELLS[1][1:]]]
    book = workbook(tmp_path / "a.xlsx", Notes=[["Read me"]], Pairs=rows)
    pandas.DataFrame(CELLS, columns=HEADER).assign(day=date(2026, 3, 1), score=float("nan")).to_parquet(
        tmp_path / "a.parquet"
    )

    for path in (book, tmp_path / "a.parquet"):
        assert [(r.id, r.original, r.rewritten, r.prompt) for r in read_rows(path)] == WANTED
    assert [row.line for row in read_rows(book)] == [4, 6]
    assert read_rows(tmp_path / "a.parquet")[0].extra == {"id": "007", "day": "2026-03-01", "score": None}


def test_a_workbook_with_two_sheets_of_pairs_asks_which(tmp_path):
    book = workbook(tmp_path / "a.xlsx", March=[HEADER, CELLS[0]], April=[HEADER, CELLS[1]])
    with pytest.raises(InputError, match="--part: 'March', 'April'"):
        read_rows(book)
    assert read_rows(book, Columns(part="april"))[0].id == "8"


def test_a_file_with_no_header_is_mapped_by_number(read):
    rows = read("a.csv", table(CELLS[0], CELLS[1:], delimiter=";"), "2", "3", "4", False)
    assert [(r.extra["column 1"], r.original, r.rewritten, r.prompt) for r in rows] == WANTED


def test_a_utf8_file_with_one_bad_byte_is_not_misread(tmp_path):
    (tmp_path / "a.jsonl").write_bytes(lines().encode() + "é".encode()[:1])
    with pytest.raises(InputError, match="partly UTF-8"):
        read_rows(tmp_path / "a.jsonl")


def test_columns_can_be_chosen_and_an_exact_name_wins(read):
    content = table(["prompt", *HEADER[1:]])
    assert read("a.csv", content)[0].prompt == "NA"
    assert read("a.csv", content, None, None, "prompt")[0].prompt == "007"


def test_a_bad_row_gets_its_own_error(read):
    rows = read("a.jsonl", '{"original": "a", "rewrite": ""}\n{oops\n[1]\n{"original": "a"}\n' + lines())
    assert [(row.line, (row.error or "")[:16]) for row in rows] == [
        (1, "The rewrite is e"),
        (2, "This is not vali"),
        (3, "This is not a JS"),
        (4, "There is no colu"),
        (5, ""),
        (6, ""),
    ]
    assert "3 cells" in read("a.csv", "original_text,rewritten_text\na,b,c\nd,e")[0].error


CELL = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0")).map(lambda text: f"<{text}>")


@given(
    st.lists(st.tuples(CELL, CELL.map(lambda text: text * 2 + "!")), min_size=1, max_size=5), st.sampled_from(",;\t")
)
def test_cells_come_back_character_for_character(read, cells, separator):
    rows = read("a.csv", table(HEADER[1:3], cells, delimiter=separator))
    assert [(row.original, row.rewritten) for row in rows] == cells


def echo(cases):
    answers = (Candidate("+".join(rewritten for _, rewritten in case.pairs), 2.0, 0.5, ["echo"]) for case in cases)
    return [Recovery([one], "v", [], misfits=[1]) for one in answers]


ROWS = [Row(1, "a", "first"), Row(2, error="Broken."), Row(3, "a", "second"), Row(4, "a", "=third", extra={"id": "-1"})]


@pytest.mark.parametrize(
    ("setup", "asked_again"), [("same", ["second", "=third"]), ("new", ["first", "second", "=third"])]
)
def test_a_batch_resumes_only_what_the_same_setup_answered(tmp_path, setup, asked_again):
    out, asked = tmp_path / "out.jsonl", []

    def interrupted(cases):
        if cases[0].pairs[0][1] == "second":
            raise KeyboardInterrupt
        return echo(cases)

    with pytest.raises(KeyboardInterrupt):
        run_batch(ROWS, out, interrupted, "same")
    assert not out.exists()
    failed = run_batch(ROWS, out, lambda cases: asked.append(cases[0].pairs[0][1]) or echo(cases), setup)

    assert (asked, failed) == (asked_again, [(2, "Broken.")])
    written = [json.loads(line) for line in out.read_text().splitlines()]
    assert [line.get("rewrite_prompt") or line["error"] for line in written] == ["first", "Broken.", "second", "=third"]
    assert [path.name for path in tmp_path.iterdir()] == ["out.jsonl"]


def test_an_interrupted_batch_does_not_sort_the_same_rows_again(tmp_path):
    rows, sortings = [Row(1, "a", "b"), Row(2, "a", "c")], iter([[[1], [0]], [[0, 1]]])

    def groups(setup):
        return [row.group for row in in_clusters(rows, tmp_path / "out.jsonl", lambda _: next(sortings), setup)]

    assert [groups("one"), groups("one"), groups("another")] == [["2", "1"], ["2", "1"], ["1", "1"]]


@pytest.mark.parametrize("at_once", [1, 2])
def test_each_row_gets_its_groups_answer(read, tmp_path, at_once):
    rows = read("a.csv", "Set ID,original,rewrite\n1,a,b\n,a,c\n1 ,a,d\n1,a,a\n,a,e\n")

    run_batch(grouped_by(rows, "set_id"), tmp_path / "out.jsonl", echo, "", at_once=at_once)

    written = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    assert [(line.get("rewrite_prompt"), line.get("fits_group")) for line in written] == [
        ("b+d", True),
        ("c", None),
        ("b+d", False),
        (None, None),
        ("e", None),
    ]
    assert written[2]["pair_key"] == pair_key("a", "d")
    with pytest.raises(InputError, match=r"no column 'set' to group by.*'Set ID'"):
        grouped_by(rows, "set")


@pytest.mark.parametrize(
    ("name", "content", "columns"),
    [
        ("a.csv", 'Rewrite\n"Ho, ho; ho"\n\nb\n', ()),
        ("a.csv", "My rewrites\n\nrewritten_text\nHo, ho; ho\nb\n", ()),
        ("a.csv", 'id;rewritten_text;rewrite_prompt\n1;"Ho, ho; ho";\n2;b;Do.', ()),
        ("a.csv", 'source,rewrite\nweb,"Ho, ho; ho"\nmail,b', ("none",)),
        ("a.jsonl", '{"rewritten_text": "Ho, ho; ho"}\n{"original_text": null, "rewritten_text": "b"}', ()),
        ("a.csv", 'rewritten_text,\n"Ho, ho; ho",\nb,', ()),
        ("a.txt", "Ho, ho; ho\nb", ("None", "1", None, False)),
        ("a.csv", "text\nHo, ho; ho\nb", ("none", "1")),
        ("a.csv", 'set,rewrite\n1,"Ho, ho; ho"\n1,b', (None, None, None, True, None, "Set")),
    ],
    ids=range(9),
)
def test_a_file_of_rewrites_alone_is_read(read, name, content, columns):
    assert [(row.original, row.rewritten) for row in read(name, content, *columns)] == [("", "Ho, ho; ho"), ("", "b")]


def test_originals_under_another_name_or_below_a_title_are_not_dropped(read):
    for name in ("before", "prompt"):
        with pytest.raises(InputError, match=r"no column 'original_text'.*`none`"):
            read("a.csv", f"{name},rewrite\na,b")
    with pytest.raises(InputError, match="if it is a title"):
        read("a.csv", "Rewrite\nid,text,output\n1,The cat,A feline")
    for separator in ",;\t":
        assert [row.original for row in read("a.csv", f"Rewrite\noriginal{separator}rewrite\na{separator}b")] == ["a"]


def test_a_submission_keeps_ids_and_holds_no_formula(tmp_path):
    run_batch(ROWS, tmp_path / "out.csv", echo, "")
    assert (tmp_path / "out.csv").read_text().splitlines() == [
        "id,rewrite_prompt",
        "0,first",
        "1,Rewrite this text.",
        "2,second",
        "-1,'=third",
    ]


@pytest.mark.parametrize("row", ["Hello, world,Hi there,", "one,first line\nsecond line,Write a poem."])
def test_a_text_without_its_quotes_is_not_misread(read, row):
    rows = read("a.csv", f"original,rewrite,prompt\na,b,c\n{row}\nd,e,f\ng,h\ni,j,k\n")
    assert [row.original for row in rows if not row.error] == ["a", "d", "g", "i"]
    assert all("Quote cells" in row.error for row in rows if row.error)


@pytest.mark.parametrize(
    ("name", "content", "encoding", "original"),
    [
        ("a.csv", "original;rewrite\n„Spaß“;b", "cp1252", "„Spaß“"),
        ("a.tsv", 'original\trewrite\n"Stop," he said.\tb', "ascii", '"Stop," he said.'),
        ("a.json", '{"original": {"0": "a"}, "rewrite": {"0": "b"}}', "ascii", "a"),
        ("a.json", '{"0": {"original": "a", "rewrite": "b"}}', "ascii", "a"),
        ("a.json", json.dumps({"version": 1, "data": [{"original": "a", "rewrite": "b"}]}, indent=1), "ascii", "a"),
        ("a.json", '{"original": "a", "rewrite": "b", "notes": [{"by": "c"}]}', "ascii", "a"),
    ],
    ids=range(6),
)
def test_other_ordinary_shapes_are_read(read, caplog, name, content, encoding, original):
    assert [(row.original, row.rewritten) for row in read(name, content, encoding=encoding)] == [(original, "b")]
    assert bool(caplog.text) == (encoding != "ascii")


def test_a_chosen_prompt_column_may_be_missing_from_some_rows_but_not_from_all(read):
    content = '{"original": "a", "rewrite": "b"}\n{"original": "a", "rewrite": "c", "why": "Do."}'
    assert [(row.prompt, row.error) for row in read("a.jsonl", content, None, None, "why")] == [
        (None, None),
        ("Do.", None),
    ]
    with pytest.raises(InputError, match="no column 'how'"):
        read("a.jsonl", content, None, None, "how")
