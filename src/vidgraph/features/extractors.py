"""Loads the extractor that a record names."""

import torch

from vidgraph.features.batching import Extractor
from vidgraph.features.fetch import locate_network
from vidgraph.features.network_folder import NetworkRecord, settings_of
from vidgraph.features.regions.extractor import RegionExtractor


def load_extractor(record: NetworkRecord, device: torch.device) -> Extractor:
    """Each library takes seconds to import, so only the one in use is."""
    if record.stage == "regions":
        return load_region_extractor(record, device)
    folder, settings = locate_network(record), settings_of(record)
    if settings.extractor == "timm":
        from vidgraph.features.appearance.timm_encoder import TimmEncoder

        return TimmEncoder(folder, settings, device)
    if settings.extractor == "transformers":
        from vidgraph.features.appearance.transformers_encoder import TransformersEncoder

        return TransformersEncoder(folder, settings, device)
    if record.stage == "appearance":
        from vidgraph.features.trained.appearance import DetectorAppearance

        return DetectorAppearance(folder, device)
    if settings.extractor == "pytorchvideo":
        from vidgraph.features.motion.kinetics import KineticsMotion

        return KineticsMotion(folder, settings, device)
    if settings.extractor == "inflated":
        from vidgraph.features.motion.inflated import InflatedMotion

        return InflatedMotion(folder, settings, device)
    from vidgraph.features.motion.small_motion import SmallMotion

    return SmallMotion(folder, settings, device)


def load_region_extractor(record: NetworkRecord, device: torch.device) -> RegionExtractor:
    folder, settings = locate_network(record), settings_of(record)
    if settings.extractor == "detr":
        from vidgraph.features.regions.detr import Detr

        return Detr(folder, settings, device)
    from vidgraph.features.regions.faster_rcnn import FasterRCNN

    return FasterRCNN(folder, settings, device)
