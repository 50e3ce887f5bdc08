import itertools

import numpy as np
import pytest
from scipy import ndimage

import symconv as sc

VOLUME = np.arange(1, 121).reshape(2, 3, 4, 5)
PAIRS = [*itertools.permutations(range(4), 2), (-1, -2), (0, -1)]


@pytest.mark.parametrize("offsets", [(1,), (0, -2), (2, 1, -1), (-1, 1, 7, 2), (0, 0), (-9,)])
def test_translations_agree_with_numpy_and_scipy(offsets):
    everywhere = (0,) * (4 - len(offsets)) + offsets
    np.testing.assert_array_equal(sc.Roll(*offsets)(VOLUME), np.roll(VOLUME, everywhere, range(4)))
    np.testing.assert_array_equal(sc.Shift(*offsets)(VOLUME), ndimage.shift(VOLUME, everywhere, order=0))


@pytest.mark.parametrize("axes", PAIRS)
def test_symmetries_on_named_axes_agree_with_numpy(axes):
    np.testing.assert_array_equal(sc.Roll(1, -2, axes=axes)(VOLUME), np.roll(VOLUME, (1, -2), axes))
    np.testing.assert_array_equal(sc.Transpose(axes=axes)(VOLUME), VOLUME.swapaxes(*axes))
    np.testing.assert_array_equal(sc.Flip(axes)(VOLUME), np.flip(VOLUME, axes))
    np.testing.assert_array_equal(sc.Flip(axes=axes)(VOLUME), np.flip(VOLUME, axes[-1]))
    for k in range(-2, 6):
        np.testing.assert_array_equal(sc.Rot90(k, axes=axes)(VOLUME), np.rot90(VOLUME, k, axes))


def test_the_trailing_axes_are_the_default():
    np.testing.assert_array_equal(sc.Flip()(VOLUME), VOLUME[..., ::-1])
    np.testing.assert_array_equal(sc.Rot90()(VOLUME), np.rot90(VOLUME, axes=(2, 3)))
    np.testing.assert_array_equal(sc.Transpose()(VOLUME), VOLUME.swapaxes(2, 3))


@pytest.mark.parametrize("symmetry", [sc.Shift(1, 2), sc.Roll(1), sc.Flip(), sc.Rot90(), sc.Transpose(), sc.D4])
def test_placed_on_channels_last_data_a_symmetry_leaves_the_channels_alone(symmetry):
    for placed, element in zip(symmetry.placed(4, (1, 2)).elements(), symmetry.elements(), strict=True):
        np.testing.assert_array_equal(placed(VOLUME), np.moveaxis(element(np.moveaxis(VOLUME, 3, 0)), 0, 3))


@pytest.mark.parametrize("offsets", [(1, 2), [1, 2], np.array([1, 2])])
def test_offsets_may_come_as_one_sequence(offsets):
    assert sc.Shift(offsets) == sc.Shift(np.int8(1), 2) != sc.Roll(1, 2)


@pytest.mark.parametrize(
    ("group", "order"),
    [(sc.C4, 4), (sc.D4, 8), (sc.O, 24), (sc.Oh, 48), (sc.D4(axes=(0, 2)), 8), (sc.Group(sc.Flip(-1), sc.Flip(-3)), 4)],
    ids=repr,
)
def test_a_group_lists_each_member_once_and_is_closed(group, order):
    def key(array):
        return array.shape, array.tobytes()

    orbit = [VOLUME, *(element(VOLUME) for element in group.elements())]
    keys = set(map(key, orbit))
    assert len(group) == len(orbit) == len(keys) == order
    assert {key(element(image)) for element in group.elements() for image in orbit} == keys


def test_a_matrix_moves_a_pixel_as_its_element_does():
    position, image = np.array([1, 2, 3]), np.zeros((7, 7, 7))
    image[tuple(position + 3)] = 1
    for element, matrix in zip(sc.Oh.elements(), sc.Oh.matrices[1:], strict=True):
        assert element(image)[tuple(matrix @ position + 3)] == 1


@pytest.mark.parametrize(
    "symmetry",
    [sc.Shift(), sc.Roll(1, -2, axes=(0, 1)), sc.Flip((0, 1)), sc.Rotate(30), sc.C4(axes=(0, 1)), *sc.D4.elements(),
     sc.Group(sc.Flip(), sc.Transpose()), sc.Group(sc.Flip(), sc.Transpose())(axes=(0, 1))],
    ids=repr,
)  # fmt: skip
def test_a_symmetry_prints_as_the_code_that_makes_it(symmetry):
    assert eval(repr(symmetry), {name: getattr(sc, name) for name in sc.__all__}) == symmetry


def test_a_rotation_by_right_angles_is_exact():
    assert sc.Rotate(-90).elements() == (sc.Rot90(3),)
