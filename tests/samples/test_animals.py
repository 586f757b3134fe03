import numpy as np
from scipy.ndimage import map_coordinates

import napari_gabor_parts as gp
from napari_gabor_parts.samples.animals import LANDMARKS, draw_animal, write_animals


def upright(seed, **posture):
    return draw_animal(seed, angle=0, scale=1, centre=(0, 0), **posture)[1]


def test_the_pose_is_an_anticlockwise_turn_about_the_centre():
    _, posed = draw_animal(3, angle=np.pi / 2, scale=0.5, centre=(200, 100))
    np.testing.assert_allclose(posed, np.add((200, 100), upright(3)[:, ::-1] * (-0.5, 0.5)), atol=1e-9)


def test_at_rest_it_is_its_own_mirror_image():
    points = dict(zip(LANDMARKS.names, upright(0, swing=0), strict=True))
    for left, right in LANDMARKS.pairs:
        np.testing.assert_allclose(points[left], points[right] * (1, -1))
        assert points[left][1] < 0


def test_hands_feet_and_tail_move_far_and_the_trunk_little():
    moves = np.linalg.norm(np.std([upright(seed) for seed in range(30)], axis=0), axis=1)
    by_name = dict(zip(LANDMARKS.names, moves, strict=True))
    assert min(by_name[name] for name in ("left_hand", "right_foot", "tail_tip")) > 15
    assert max(by_name[name] for name in ("snout", "shoulders", "hips")) < 3


def test_reaching_moves_only_the_left_foreleg():
    moved = np.linalg.norm(upright(1, reach=0.9) - upright(1), axis=1) > 0
    assert np.array(LANDMARKS.names)[moved].tolist() == ["left_elbow", "left_hand"]


def test_the_limbs_are_drawn_through_their_landmarks():
    for image, points in map(draw_animal, range(5)):
        assert map_coordinates(image, points[5:].T, order=1).max() < 0.7 * np.median(image)


def test_the_written_animals_read_back(tmp_path):
    labels = gp.read_labels(write_animals(tmp_path, 2, first_seed=4))
    image, points = draw_animal(5)
    assert (labels.landmarks.names, labels.landmarks.pairs) == (LANDMARKS.names, LANDMARKS.pairs)
    assert set(labels.landmarks.skeleton) == set(LANDMARKS.skeleton)
    assert np.array_equal(gp.read_image(labels.instances[1].image), image)
    np.testing.assert_allclose(labels.instances[1].points, points, atol=0.01)
