import io
import stat
import tarfile
import zipfile

import pytest

from foveate.core.datasets.archive import Archive, Limits
from foveate.core.errors import InvalidInput, TooLarge
from tests.pictures import zipped

PLAIN = zipped({"a/1.jpg": b"x" * 100, "a/2.jpg": b"y" * 100})


@pytest.fixture
def opened(tmp_path):
    def opened(data, **limits):
        (tmp_path / "a.zip").write_bytes(data)
        return Archive(tmp_path / "a.zip", Limits(**limits))

    return opened


def patched(data, offset, value):
    """With other bytes in the first entry of the zip's directory."""
    start = data.index(b"PK\1\2") + offset
    return data[:start] + value + data[start + len(value) :]


def tar():
    file = io.BytesIO()
    tarfile.open(fileobj=file, mode="w:gz").close()
    return file.getvalue()


def test_names_are_as_typed_and_never_lead_outside(opened):
    link = zipfile.ZipInfo("link.jpg")
    link.external_attr = stat.S_IFLNK << 16
    files = {
        "../../up.jpg": "",
        "/root.jpg": "",
        "e\u0301/1.jpg": "",
        "XXX/2.jpg": "",
        link: "/etc",
        "d/": "",
    }
    with opened(zipped(files).replace(b"XXX", "止".encode())) as archive:
        assert archive.names == ["root.jpg", "up.jpg", "é/1.jpg", "止/2.jpg"]
        assert [each.file for each in archive.skipped] == ["link.jpg"]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (PLAIN[:-30], "cut off"),
        (patched(PLAIN, 8, b"\1"), "password"),
        (patched(PLAIN, 10, b"\x09"), "Deflate64"),
        (tar(), "not a zip"),
        (b"", "not a zip"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_archive_is_refused_with_how_to_zip_it(opened, data, message):
    with pytest.raises(InvalidInput, match=f"{message}.*Zip the folder again"):
        opened(data)


@pytest.mark.parametrize("limit", [{"entries": 1}, {"inflated_bytes": 199}])
def test_limits_are_checked_before_anything_is_read(opened, limit):
    with pytest.raises(TooLarge, match="limit"):
        opened(PLAIN, **limit)


def test_an_entry_that_lies_about_its_size_fails_alone(opened):
    with opened(patched(PLAIN, 24, b"\5")) as archive:
        assert archive.read("a/2.jpg") == b"y" * 100
        with pytest.raises(InvalidInput, match="damaged"):
            archive.read("a/1.jpg")


def test_a_folder_reads_like_a_zip_of_it(tmp_path):
    for name in ("set/cat/1.jpg", "set/.git/x.jpg", "elsewhere/2.jpg"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(name)
    (tmp_path / "set/dog").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "set/loop").symlink_to(tmp_path / "set")
    with Archive(tmp_path / "set") as archive:
        assert archive.images == ["set/cat/1.jpg", "set/dog/2.jpg"]
        assert archive.read("set/dog/2.jpg") == b"elsewhere/2.jpg"
