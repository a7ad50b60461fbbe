"""A video's name, free of the differences that systems and typists bring."""

import unicodedata

VIDEO_EXTENSIONS = frozenset(
    "3g2 3gp asf avi divx dv f4v flv gif m2t m2ts m4v mkv mov mp4 mpe mpeg mpg mts mxf ogv "  # noqa: SIM905
    "qt rm rmvb ts vob webm wmv y4m".split()
)


def normal_name(name: str) -> str:
    """macOS writes accents apart from their letters, and Windows writes `\\` between folders."""
    plain = unicodedata.normalize("NFC", name).replace("\\", "/").replace("\xa0", " ")
    return "/".join(part for part in plain.split("/") if part not in ("", "."))


def without_extension(name: str) -> str:
    """Only a video's extension goes, so `take.1` stays whole."""
    stem, _, extension = name.rpartition(".")
    return stem if stem and extension.lower() in VIDEO_EXTENSIONS else name
