from dataclasses import replace

import numpy as np
import pytest

from napari_gabor_parts.appearance.channels import build_pyramid
from napari_gabor_parts.geometry import Poses
from napari_gabor_parts.samples.synthetic import draw_specimen
from napari_gabor_parts.search.cascade import Cascade
from napari_gabor_parts.search.widening import find_objects
from napari_gabor_parts.settings import DetectSettings


@pytest.mark.parametrize(
    ("turn", "shift", "behind", "share"),
    [(np.pi, 0, 0, 0.5), (np.pi, 0, np.log(3), 0.75), (np.pi, 0, 20, 1), (0.05, 0, 0, 1), (np.pi, 6, 0, 1)],
)
def test_only_a_close_rival_in_another_pose_on_the_same_object_lowers_the_confidence(model, turn, shift, behind, share):
    (component,) = model.components
    pyramid = build_pyramid(draw_specimen(100)[0], component.channel_mix)
    cascade = Cascade(component, pyramid, DetectSettings())
    (found,), _ = find_objects([cascade], pyramid.bounds)
    own = cascade.verify(found.estimate.pose)
    pose = own.poses.then(Poses.posed(np.array([[0.0, shift]]), turn, 1.0))
    rival = replace(own, poses=pose, log_odds=np.array([found.unfitted - behind]))

    (contested,) = cascade.with_rivals([found], [own, rival])
    assert contested.finish().score == found.finish().score
    np.testing.assert_allclose(contested.finish().confidence, share * found.finish().confidence, rtol=0.01)
