"""Matches the names of videos and pictures, however they were typed."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property
from urllib.parse import unquote, urlsplit

from vidgraph.io.escaping import one_line
from vidgraph.io.picture_clips import is_picture

VIDEO_EXTENSIONS = frozenset(
    "3g2 3gp asf avi divx dv f4v flv gif m2t m2ts m4v mkv mov mp4 mpe mpeg mpg mts mxf ogv "  # noqa: SIM905
    "qt rm rmvb ts vob webm wmv y4m".split()
)
# Label Studio puts a random prefix before an upload's name, and serves a local file by a query.
_LABEL_STUDIO = re.compile(r"(?:\bupload/\d+/[0-9a-f]{8}-|\blocal-files/\?d=)(.+)")


def normal_name(name: str) -> str:
    """macOS writes accents apart from their letters, and Windows writes `\\` between folders."""
    plain = unicodedata.normalize("NFC", name).replace("\\", "/").replace("\xa0", " ")
    return "/".join(part for part in plain.split("/") if part not in ("", "."))


def without_extension(name: str) -> str:
    """Only a video's extension goes, so `take.1` stays whole."""
    stem, _, extension = name.rpartition(".")
    return stem if stem and extension.lower() in VIDEO_EXTENSIONS else name


def video_stem(name: str) -> str:
    return without_extension(name).rpartition("/")[2]


def is_video(name: str) -> bool:
    return without_extension(name) != name


def clip_stem(name: str) -> str:
    """Without a video's or a picture's extension."""
    return name.rpartition(".")[0] if is_picture(name) else without_extension(name)


class NameMatcher:
    """Finds which of the known names a table means: those of files, of clips or of videos.

    A name may lack the extension that `stem` removes, and either name may have more folders in
    front. Letter case, white space and leading apostrophes count only to tell names apart.
    """

    def __init__(self, names: Iterable[str], stem: Callable[[str], str] = clip_stem) -> None:
        self._stem = stem
        # Each form is filed under every ending of its path, and under the whole with a `/` before.
        self._by_ending: dict[tuple[str, ...], list[tuple[str, str, bool]]] = defaultdict(list)
        self._exactly: dict[str, list[str]] = defaultdict(list)
        for name in dict.fromkeys(names):
            whole = normal_name(name)
            for form in dict.fromkeys((whole, stem(whole))):
                parts = ("/", *_loose(form))
                for first in range(len(parts)):
                    self._by_ending[parts[first:]].append((name, form, form != whole))
                self._exactly[form].append(name)

    def matches(self, typed: str) -> list[str]:
        """Returns the names that fit best: none, one, or several if `typed` is ambiguous."""
        if found := self._by_path(typed):
            return found
        alike = self._by_upload_name.get(_upload_name(typed), [])
        return alike if _LABEL_STUDIO.search(typed) else [*filter(_LABEL_STUDIO.search, alike)]

    @cached_property
    def _by_upload_name(self) -> dict[str, list[str]]:
        by_name = defaultdict(list)
        for name in dict.fromkeys(name for names in self._exactly.values() for name in names):
            whole = _upload_name(name)
            for form in dict.fromkeys((whole, self._stem(whole))):
                by_name[form].append(name)
        return by_name

    def _by_path(self, typed: str) -> list[str]:
        if re.match(r"https?://[\w.-]+/", typed) and normal_name(typed) not in self._exactly:
            typed = unquote(urlsplit(typed).path)  # A download keeps only the URL's last part.
        typed = normal_name(typed)
        if len(exact := self._exactly.get(typed, [])) == 1:  # Many folders may each have a 0.mp4.
            return exact
        parts, loose = typed.split("/"), _loose(typed)
        ranks: dict[tuple[bool, bool, int, bool], list[str]] = defaultdict(list)
        endings = [loose, *(("/", *loose[first:]) for first in range(1, len(loose)))]
        for name, form, is_stem in (one for key in endings for one in self._by_ending.get(key, ())):
            known = form.split("/")
            depth = min(len(known), len(parts))
            respelled, partial = known[-depth:] != parts[-depth:], len(known) != len(parts)
            ranks[respelled, partial, -depth, is_stem and not partial].append(name)
        return ranks[min(ranks)] if ranks else []


def _upload_name(name: str) -> str:
    """Return a file's name as Label Studio stores it, without its prefix."""
    served = _LABEL_STUDIO.search(name)
    base = normal_name(unquote(served[1]) if served else name).rpartition("/")[2]
    return re.sub(r"[^-\w.]", "", base.replace(" ", "_"))


def _loose(name: str) -> tuple[str, ...]:
    """Returns a path's parts without what a spreadsheet or a disk may have changed."""
    return tuple(one_line(part).lstrip("'").casefold() for part in name.split("/"))
