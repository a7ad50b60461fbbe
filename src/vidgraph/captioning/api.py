"""The public Python API for captioning."""

from vidgraph.captioning.boxes import BoxOptions
from vidgraph.captioning.captioner import VideoCaptioner
from vidgraph.captioning.export.job import export_clips
from vidgraph.captioning.folder.folder import CaptionFolder
from vidgraph.captioning.job import CaptionJob
from vidgraph.captioning.search.searcher import Hit, VideoSearch

__all__ = [
    "BoxOptions",
    "CaptionFolder",
    "CaptionJob",
    "Hit",
    "VideoCaptioner",
    "VideoSearch",
    "export_clips",
]
