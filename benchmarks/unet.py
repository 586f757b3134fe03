"""The strongest baseline: a small U-Net (Ronneberger et al., 2015) that draws a heat map for each landmark.

It is not asked to find objects. It is given the crops, poses and augmentation of the engine's own articulated
stage, so the two differ only in how they place landmarks in a crop. It has no pretraining.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import torch
from torch import nn
from torch.nn import functional

import napari_gabor_parts as gp
from napari_gabor_parts.appearance.channels import build_pyramid
from napari_gabor_parts.geometry import Poses, fit_transform
from napari_gabor_parts.shape.alignment import align
from napari_gabor_parts.shape.symmetry import pairs_by_name
from napari_gabor_parts.training.augmentation import Augmenter, Exemplar
from napari_gabor_parts.training.context import plan_crop

STEPS = 1200
BATCH = 4
RATE = 0.004
WIDTHS = 16, 32, 48, 64
# In crop pixels: between the points of a heat map, the deviation of a target, and the reach of a peak.
STRIDE = 2
TARGET = 1.8
PEAK = 6.0


def _layer(inputs, outputs, stride=1):
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU())


class Network(nn.Module):
    """From (N, C, rows, cols) crops to (N, L, points) logits, at every second pixel."""

    def __init__(self, channels, landmarks):
        super().__init__()
        # Two more channels say where in the crop each pixel lies.
        self.stem = _layer(channels + 2, WIDTHS[0])
        self.down = nn.ModuleList(
            nn.Sequential(_layer(fine, coarse, 2), _layer(coarse, coarse)) for fine, coarse in pairwise(WIDTHS)
        )
        self.up = nn.ModuleList(_layer(fine + coarse, fine) for fine, coarse in pairwise(WIDTHS[1:]))
        self.head = nn.Conv2d(WIDTHS[1], landmarks, 1)

    def forward(self, crops):
        centred = crops - crops.mean((2, 3), keepdim=True)
        centred = centred / (centred.std((1, 2, 3), keepdim=True) + 1e-9)
        places = torch.stack(torch.meshgrid([torch.linspace(-1, 1, side) for side in crops.shape[2:]], indexing="ij"))
        inputs = torch.cat([centred, places.expand(len(crops), -1, -1, -1)], dim=1)
        levels = [self.stem(inputs.contiguous(memory_format=torch.channels_last))]
        for block in self.down:
            levels.append(block(levels[-1]))
        features = levels.pop()
        for block in reversed(self.up):
            finer = levels.pop()
            enlarged = functional.interpolate(features, finer.shape[2:], mode="bilinear", align_corners=True)
            features = block(torch.cat([finer, enlarged], dim=1))
        return self.head(features).flatten(2)


class UNet:
    """Trained on one thread, on the labels that gave `model`, whose detections it then moves."""

    def __init__(self, model, labels, steps=STEPS):
        torch.set_num_threads(1)
        torch.manual_seed(0)
        self.model = model
        self.mix = model.components[0].channel_mix
        objects = [label for label in labels.instances if len(label.placed) >= 3]
        points = np.array([label.points for label in objects])
        self.alignment = align(points)
        frames = self.alignment.poses
        if (partners := self._partners()) is not None:
            mirrored = np.append(frames.mirrored, ~frames.mirrored)
            points = np.concatenate([points, points[:, partners]])
            frames = self._frames(points, mirrored)
            objects *= 2
        self.crop = plan_crop(frames.locate(points), None)
        self.places = torch.from_numpy(self.crop.points(STRIDE).reshape(-1, 2)).float()
        pyramids = {image: build_pyramid(gp.read_image(image), self.mix) for image in labels.by_image()}
        sources = [
            Exemplar.cut(self.crop, pyramids[label.image], frames[at], points[at]) for at, label in enumerate(objects)
        ]
        self.network = Network(len(self.mix), points.shape[1])
        self._train(Augmenter(self.crop, sources, np.random.default_rng(0)), steps)

    def detect(self, image):
        pyramid = build_pyramid(image, self.mix)
        return [replace(found, points=self._landmarks(pyramid, found)) for found in self.model.detect(image)]

    def _partners(self):
        """Each landmark's mirror image, if the object is symmetric and its names say which that is."""
        names = self.model.landmarks.names
        pairs = self.model.landmarks.pairs or pairs_by_name(names)
        if not (pairs and self.model.components[0].pose_prior.symmetric):
            return None
        other = dict(pairs) | {right: left for left, right in pairs}
        return [names.index(other.get(name, name)) for name in names]

    def _frames(self, points, mirrored):
        return Poses.of(fit_transform("similarity", self.alignment.mean, points, self.alignment.weights, mirrored))

    def _train(self, augmenter, steps):
        optimiser = torch.optim.AdamW(self.network.parameters())
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, RATE, total_steps=steps, pct_start=0.15)
        for _ in range(steps):
            drawn = zip(*(augmenter.draw() for _ in range(BATCH)), strict=True)
            crops, points = (torch.from_numpy(np.array(each, np.float32)) for each in drawn)
            squares = torch.cdist(points.nan_to_num(), self.places[None]) ** 2
            targets = torch.softmax(-(squares / (2 * TARGET**2)).clamp(max=30), dim=2)
            losses = -(targets * torch.log_softmax(self.network(crops), dim=2)).sum(dim=2)
            optimiser.zero_grad()
            losses[points[..., 0].isfinite()].mean().backward()
            optimiser.step()
            schedule.step()
        self.network.eval()

    @torch.no_grad()
    def _landmarks(self, pyramid, found):
        """The centre of mass of each heat map, around its peak."""
        pose = self._frames(found.points[None], np.array([found.pose.mirrored]))
        logits = self.network(torch.from_numpy(self.crop.cut(pyramid, pose))[None].float())[0]
        is_far = torch.cdist(self.places[logits.argmax(dim=1)], self.places) > PEAK
        points = torch.softmax(logits.masked_fill(is_far, -torch.inf), dim=1) @ self.places
        return pose.then(self.crop.frame).place(points.double().numpy())[0]
