"""Runs a detectron2 Faster R-CNN: C4, dilated C5, FPN, or the small trained one."""

from pathlib import Path

import numpy as np
import torch
from detectron2.layers import Conv2d, batched_nms
from detectron2.modeling.roi_heads import Res5ROIHeads
from detectron2.structures import Boxes
from jaxtyping import Float, UInt8
from torch import Tensor
from torch.utils.data import default_collate

from vidgraph.errors import VidgraphError
from vidgraph.features.batching import Extractor, RegionExtractor
from vidgraph.features.folding import fold
from vidgraph.features.regions import faster_rcnn_folder as rcnn
from vidgraph.settings.extractors import AppearanceSettings, RegionSettings


class FasterRCNN(RegionExtractor):
    """A region's feature is what the classifier read: pooled res5, or the last hidden layer."""

    def __init__(self, folder: Path, settings: RegionSettings, device: torch.device) -> None:
        self.config, network = rcnn.load_detector(folder)
        heads = self.config.MODEL.ROI_HEADS
        small = self.config.MODEL.BACKBONE.NAME == "SmallBackbone"
        super().__init__(device, 16 if small else 1, settings.count, heads.NUM_CLASSES)
        sizes = self.config.INPUT
        if side := settings.short_side:
            if sizes.MIN_SIZE_TEST:
                sizes.MAX_SIZE_TEST = sizes.MAX_SIZE_TEST * side // sizes.MIN_SIZE_TEST
            sizes.MIN_SIZE_TEST = side
        for layer in list(network.modules()):
            if isinstance(layer, Conv2d) and fold(layer, layer.norm):
                layer.norm = None
        self.network = network.to(device)

    def prepare(self, pixels: np.ndarray) -> Tensor:
        return rcnn.detector_input(pixels, self.config)

    def forward(self, batch: UInt8[Tensor, "image 3 height width"]) -> dict[str, Tensor]:
        images = self.network.preprocess_image([{"image": image} for image in batch])
        maps = self.network.backbone(images.tensor)
        if not all(level.isfinite().all() for level in maps.values()):
            # detectron2 would drop such proposals without a word, and leave an empty frame.
            raise VidgraphError(
                "The detector's activations overflowed. Check that the weights belong to the "
                "configured model; on a GPU, which uses half precision, try `device: cpu`."
            )
        proposals, _ = self.network.proposal_generator(images, maps)
        pooled = [self._pool(maps, i, found.proposal_boxes) for i, found in enumerate(proposals)]
        predictor = self.network.roi_heads.box_predictor
        predictions = predictor(torch.cat(pooled))
        boxes = predictor.predict_boxes(predictions, proposals)
        probabilities = predictor.predict_probs(predictions, proposals)
        each_image = zip(pooled, boxes, probabilities, strict=True)
        height, width = batch.shape[2:]
        corner = torch.tensor([width, height] * 2, dtype=torch.float32, device=batch.device)
        return default_collate([self._choose(*found, corner) for found in each_image])

    def _pool(self, maps: dict[str, Tensor], image: int, boxes: Boxes) -> Float[Tensor, "box dim"]:
        """One picture at a time: past 2^31 values, which C4 reaches with 11 pictures, CUDA's
        ROIAlign returns zeros. In float32, since it rounds the boxes to the maps' type.
        """
        heads, names = self.network.roi_heads, self.config.MODEL.ROI_HEADS.IN_FEATURES
        levels = [maps[name][image : image + 1].float() for name in names]
        if isinstance(heads, Res5ROIHeads):
            return heads.res5(heads.pooler(levels, [boxes])).mean(dim=(2, 3))
        return heads.box_head(heads.box_pooler(levels, [boxes])).flatten(1)

    def _choose(
        self,
        features: Float[Tensor, "proposal dim"],
        boxes: Float[Tensor, "proposal class*4"],
        probabilities: Float[Tensor, "proposal class+1"],
        corner: Float[Tensor, "4"],  # Width, height, width, height.
    ) -> dict[str, Tensor]:
        """Each proposal stands once, as its likeliest class.

        detectron2's own choice would return one proposal, with one feature, under many classes.
        """
        scores, classes = probabilities[:, : self.background].float().max(dim=1)
        if boxes.shape[1] > 4:  # The box is refined for each class, unless it is class-agnostic.
            boxes = boxes.unflatten(1, (-1, 4))[torch.arange(len(boxes)), classes]
        boxes = boxes.clamp(min=0).minimum(corner)
        threshold = self.config.MODEL.ROI_HEADS.NMS_THRESH_TEST
        kept = batched_nms(boxes, scores, classes, threshold)
        kept = kept[Boxes(boxes[kept]).nonempty()]
        return self.best(features[kept], boxes[kept] / corner, classes[kept], scores[kept])


class DetectorAppearance(Extractor):
    """Appearance without a download: the trained detector's backbone, pooled over the picture."""

    def __init__(self, folder: Path, settings: AppearanceSettings, device: torch.device) -> None:
        super().__init__(device, cpu_batch=16)
        self.detector = FasterRCNN(folder, RegionSettings("trained"), device)

    def prepare(self, pixels: np.ndarray) -> Tensor:
        return self.detector.prepare(pixels)

    def forward(self, batch: UInt8[Tensor, "step 3 height width"]) -> dict[str, Tensor]:
        network = self.detector.network
        images = network.preprocess_image([{"image": image} for image in batch])
        maps = network.backbone(images.tensor)[rcnn.SMALL_FEATURES]
        # An average would drown small objects in their background.
        return {"features": maps.amax(dim=(2, 3))}
