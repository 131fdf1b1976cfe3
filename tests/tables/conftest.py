import pytest

from regard._io.tables.reader import open_table


@pytest.fixture
def read_table(tmp_path):
    """Write `content` to the file `name`, and return its column names followed by its rows."""

    def write_and_read(name, content=None, **options):
        path = tmp_path / name
        if content is not None:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        with open_table(path, **options) as table:
            return [table.columns, *(row.values for row in table)]

    return write_and_read
