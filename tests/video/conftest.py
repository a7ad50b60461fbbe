import pytest

from tests.video.numbered import encode


@pytest.fixture(scope="session")
def plain_mp4(tmp_path_factory):
    """Two seconds: 50 numbered frames, with B-frames and a keyframe every 12."""
    return encode(tmp_path_factory.mktemp("videos") / "plain.mp4")
