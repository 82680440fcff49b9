import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st
from xopen import xopen

from spacy_stance.errors import DataError, InputError
from spacy_stance.tables import open_table, source


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1251", "Я не люблю уголь"),
        ("gbk", "煤炭很糟糕"),
        ("gbk", "我不喜欢煤炭"),
        ("shift_jis", "石炭は悪い"),
        ("cp949", "석탄은 우리를 죽이고 있다"),
        ("cp1250", "Węgiel niszczy środowisko"),
        ("cp1254", "Kömür çevreye zarar veriyor ve karşıyım"),  # noqa: RUF001
        ("cp1252", "It’s “clean” coal – for £5"),
        ("cp1252", "é"),
        ("cp1252", "Não à poluição"),
    ],
)
def test_open_table_detects_legacy_encoding_and_shows_excerpt(read_table, encoding, text):
    table, rows = read_table(f"id,text\n1,{text}\n", file_encoding=encoding)
    assert rows == [["1", text]]
    assert text[:20] in table.warnings[0]


def test_open_table_uses_explicit_encoding(read_table):
    table, rows = read_table(
        "id,text\r1,café — naïve\r", file_encoding="mac_roman", encoding="mac_roman"
    )
    assert (rows, table.warnings) == ([["1", "café — naïve"]], [])
    assert read_table("text\né\n", file_encoding="utf-8-sig", encoding="UTF8")[0].columns == [
        "text"
    ]


@pytest.mark.parametrize("name", ["klingon", "hex"])
def test_open_table_rejects_unknown_encoding(read_table, name):
    with pytest.raises(InputError, match="`encoding`"):
        read_table("text\na\n", encoding=name)


@given(st.integers(1, 2), st.integers(1, 4), st.sampled_from("é’😀"), st.booleans())
def test_open_table_decodes_character_across_sample_boundary(
    tmp_path_factory, blocks, before, letter, early
):
    start = "text\né\n" if early else "text\ne\n"
    text = "a" * (blocks * source.SAMPLE_BYTES - len(start.encode()) - before) + letter
    path = tmp_path_factory.getbasetemp() / "straddle.csv"
    path.write_bytes(f"{start}{text}\n".encode())
    assert list(open_table(path).rows())[-1].cells == [text]


@pytest.mark.parametrize("cut", [1, 2, 3])
@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("a.csv", 'id,text\n1,"caf\né"\n2,cut ', "\n3,more\n"),
        ("a.jsonl", '{"text": "é"}\n{}\n{"text": "cut ', '"}\n'),
        ("a.json", '[{"text": "é"}, {}, {"text": "cut ', '"}]'),
    ],
)
def test_open_table_reports_row_of_truncated_emoji(read_table, name, before, after, cut):
    with pytest.raises(DataError, match=r"row 3: .*cut.*not utf-8"):
        read_table(before.encode() + "😀".encode()[:cut] + after.encode(), name)


@pytest.mark.parametrize("suffix", [".gz", ".zst", ".bz2", ".xz"])
def test_open_table_reads_compressed_file_and_rejects_truncated_one(read_table, tmp_path, suffix):
    name = f"a.csv{suffix}"
    with xopen(tmp_path / name, "wt", encoding="utf-16", threads=0) as file:
        file.write("id;text\n1;é\n")
    compressed = (tmp_path / name).read_bytes()
    assert read_table(compressed, name)[1] == [["1", "é"]]
    with pytest.raises(DataError, match="truncated"):
        read_table(compressed[:-6], name)


def test_open_table_requires_format_without_extension(read_table):
    compressed = gzip.compress(b'{"text": "a"}\n')
    with pytest.raises(DataError, match="`format`"):
        read_table(compressed, "comments.gz")
    assert read_table(compressed, "comments.gz", format="jsonl")[1] == [["a"]]


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.json"])
def test_open_table_rejects_line_over_limit(read_table, monkeypatch, name):
    monkeypatch.setattr(source, "MAX_LINE_CHARS", 100)
    with pytest.raises(DataError, match=r"row 1: it has over 100 characters"):
        read_table('{"text": "' + "a" * 200 + '"}', name)


def test_open_table_rejects_ambiguous_encoding_with_both_decodings(read_table):
    with pytest.raises(DataError, match=r"ambiguous.*mac-roman.*I don’t.*cp1252.*I donÕt"):
        read_table("id,text\r1,I don’t\r", file_encoding="mac_roman")


@pytest.mark.parametrize(
    "invalid_text",
    ["\ud83d\ude21".encode(errors="surrogatepass") * 9, "déjà été à Noël".encode("cp1252")],
    ids=["CESU-8", "cp1252"],
)
def test_open_table_reports_non_utf8_row(read_table, invalid_text):
    with pytest.raises(DataError, match=r"row 3: .*not utf-8"):
        read_table("id,text\n1,Café\n2,".encode() + invalid_text + b"\n")
