import pytest

from spacy_stance.tables import open_table


@pytest.fixture
def read_table(tmp_path):
    """Write `content` to a file, and return the opened table and its cells."""

    def read_table(content, name="posts.csv", file_encoding="utf-8", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode(file_encoding))
        table = open_table(path, **options)
        return table, [row.cells for row in table.rows()]

    return read_table
