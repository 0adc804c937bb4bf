from companion.files import atomic, discard


def test_discarding_a_file_takes_what_a_killed_write_of_it_left(tmp_path):
    killed = [atomic(tmp_path / name) for name in ("run.pt", "other.pt")]
    own, others = (write.__enter__() for write in killed)
    for file in (own, others, tmp_path / "run.pt"):
        file.write_bytes(b"weights")
    discard(tmp_path / "run.pt")
    assert list(tmp_path.iterdir()) == [others]
