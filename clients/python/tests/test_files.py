import io
import os
import tracemalloc

import pytest
from witfold.client import Refused


@pytest.mark.parametrize("name", ["a b?c#d", "100%25", "ü.md", "...", "a+b&c"])
def test_a_name_stays_text(view, project, tenant, name):
    assert view.files.upload(f"/in/{name}", b"text").name == name
    assert (project.workspace(tenant) / "in" / name).read_bytes() == view.files.read(f"in/{name}") == b"text"


def test_dots_do_not_lead_to_another_route(view):
    with pytest.raises(Refused, match="workspace"):
        view.files.read("/../me")


def test_a_large_file_passes_in_flat_memory(client, tmp_path):
    content = os.urandom(1 << 20) * 32
    (tmp_path / "up").write_bytes(content)
    tracemalloc.start()
    entry = client.files.upload("/large", tmp_path / "up")
    etag = client.files.download("/large", tmp_path / "down")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (entry.size, entry.etag) == (len(content), etag)
    assert (tmp_path / "down").read_bytes() == content
    assert peak < len(content) / 3


def test_a_pipe_and_an_empty_file_are_uploaded(client):
    reading, writing = os.pipe()
    os.write(writing, b"piped")
    os.close(writing)
    with open(reading, "rb") as pipe:
        client.files.upload("/piped", pipe)
    client.files.upload("/empty", b"")
    assert (client.files.read("/piped"), client.files.read("/empty")) == (b"piped", b"")


def test_conditions(client):
    files = client.files
    first = files.upload("/a", b"1", overwrite=False)
    second = files.upload("/a", io.BytesIO(b"22"), if_match=first.etag)
    for stale in (
        lambda: files.upload("/a", bytes(8 << 20), overwrite=False),
        lambda: files.upload("/a", b"3", if_match=first.etag),
        lambda: files.delete("/a", if_match=first.etag),
    ):
        with pytest.raises(Refused) as refusal:
            stale()
        assert refusal.value.status == 412
    assert files.delete("/a", if_match=second.etag) == 1


def test_a_folder_is_listed_whole_and_deleted(view, project, tenant):
    folder = project.workspace(tenant) / "many"
    folder.mkdir(parents=True)
    names = [f"{number:04}" for number in range(1001)]
    for name in names:
        (folder / name).touch()
    assert [entry.name for entry in view.files.list("/many")] == names
    assert [entry.path for entry in view.files.list(search="1000")] == ["/many/1000"]
    assert view.files.delete("/many", recursive=True) == 1002


def test_a_folder_is_no_file_and_a_file_no_folder(view, tmp_path):
    view.files.upload("/folder/file", b'{"entries": [], "next_after": null}')
    with pytest.raises(Refused):
        view.files.list("/folder/file")
    with pytest.raises(Refused, match="is a folder"):
        view.files.download("/folder", tmp_path / "copy")
    assert list(tmp_path.iterdir()) == []
