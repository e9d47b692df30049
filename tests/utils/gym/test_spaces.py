import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces

from utils.errors import InputError
from utils.gym.actions import actions_of
from utils.gym.networks import default_network
from utils.gym.normalization import Moments
from utils.gym.observations import Observations

FLAT = [
    spaces.Box(-1, 1, (2, 3), np.float64),
    spaces.Box(0, 9, (), np.int64),
    spaces.Box(0, 255, (7, 7, 3), np.uint8),
    spaces.Discrete(5, start=-2),
    spaces.MultiDiscrete([[2, 3]], start=[[1, -4]]),
    spaces.MultiBinary([2, 2]),
    spaces.Text(4),
    spaces.OneOf([spaces.Discrete(2), spaces.Box(0, 1, (3,))]),
    spaces.Dict(z=spaces.Discrete(3), a=spaces.Tuple([spaces.Box(0, 1), spaces.Discrete(2)])),
]


def samples_of(space, count=5):
    space.seed(0)
    return [space.sample() for _ in range(count)]


@pytest.mark.parametrize("space", FLAT, ids=lambda space: type(space).__name__)
def test_observations_are_flattened_as_gymnasium_does(space):
    samples = samples_of(space)
    observations = Observations(space)
    assert observations.shapes == {"vector": (spaces.flatdim(space),)}
    expected = np.float32([spaces.flatten(space, sample) for sample in samples])
    np.testing.assert_array_equal(observations.encode(samples)["vector"], expected, strict=True)


@pytest.mark.parametrize(
    ("shape", "seen", "first_plane"),
    [
        ((40, 50, 3), (3, 40, 50), np.s_[:, :, 0]),
        ((4, 84, 84), (4, 84, 84), np.s_[0]),
        ((9, 12), (1, 9, 12), np.s_[:]),
        ((2, 9, 12, 3), (6, 9, 12), np.s_[0, :, :, 0]),
    ],
)
def test_an_image_stays_in_bytes_with_its_channels_first(shape, seen, first_plane):
    space = spaces.Dict(image=spaces.Box(0, 255, shape, np.uint8), speed=spaces.Box(0, 1, (2,)))
    samples = samples_of(space)
    observations = Observations(space)
    assert observations.shapes == {"vector": (2,), "image0": seen}
    vectors, images = observations.encode(samples).values()
    np.testing.assert_array_equal(images[1, 0], samples[1]["image"][first_plane], strict=True)
    scaled = observations.scaled_image("image0", torch.from_numpy(images))
    np.testing.assert_allclose(scaled, images / 255, rtol=1e-6)
    network = default_network([(2,), seen], [8], outputs=3)
    assert network(torch.from_numpy(vectors), scaled).shape == (5, 3)


@pytest.mark.parametrize(
    "space",
    [
        spaces.Sequence(spaces.Discrete(2)),
        spaces.Dict(graph=spaces.Graph(spaces.Discrete(2), None)),
        gymnasium.Space(),
    ],
)
def test_observations_of_no_fixed_size_are_refused(space):
    with pytest.raises(InputError, match=r"cannot flatten .* ObservationWrapper"):
        Observations(space)


@pytest.mark.parametrize(
    "space",
    [spaces.MultiBinary(2), spaces.Box(0, 3, (2,), int), spaces.Tuple([spaces.Discrete(2)])],
)
def test_other_actions_are_refused(space):
    with pytest.raises(InputError, match="only Discrete, MultiDiscrete and a Box of floats"):
        actions_of(space)


@pytest.mark.parametrize(
    "space",
    [
        spaces.Discrete(3, start=-7),
        spaces.MultiDiscrete([[2, 3], [1, 4]], np.int32, start=[[1, -4], [0, 9]]),
        spaces.Box(np.float32([[0, -np.inf, 5]]), np.float32([[0.1, np.inf, np.inf]])),
        spaces.Box(-0.3, 0.3, (), np.float64),
    ],
)
def test_drawn_actions_belong_to_their_space(space):
    actions = actions_of(space)
    scores = actions.make_head(3.0)(torch.zeros(200, actions.outputs)).detach().numpy()
    chosen = actions.for_environment(actions.choose(scores, None, np.random.default_rng(0)))
    assert all(map(space.contains, chosen))
    assert len(np.unique(chosen, axis=0)) > 2


def test_masked_choices_are_drawn_as_often_as_their_distribution_says():
    actions = actions_of(spaces.MultiDiscrete([3, 2]))
    scores = np.tile(np.log(np.float32([1, 90, 3, 1, 4])), (4000, 1))
    legal = actions.legal([([1, 0, 1], [1, 1])] * 4000)
    drawn = actions.choose(scores, legal, np.random.default_rng(0))
    kinds, counts = np.unique(drawn, axis=0, return_counts=True)
    shares = np.outer([0.25, 0.75], [0.2, 0.8]).ravel()
    assert kinds.tolist() == [[0, 0], [0, 1], [2, 0], [2, 1]]
    assert counts / 4000 == pytest.approx(shares, abs=0.02)
    policy = actions.distribution(torch.from_numpy(scores[:4]), torch.from_numpy(legal[:4]))
    assert policy.log_probability(torch.from_numpy(kinds)).exp().numpy() == pytest.approx(shares)
    assert policy.entropy()[0] == pytest.approx(-(shares * np.log(shares)).sum())
    assert actions.choose(scores[:1], legal[:1], None).tolist() == [[2, 1]]


def test_box_actions_are_normal_and_span_their_bounds():
    actions = actions_of(spaces.Box(10, 20, (2,)))
    scores = np.tile(np.float32([0.5, -3, np.log(0.1), np.log(2)]), (4000, 1))
    drawn = torch.from_numpy(actions.choose(scores, None, np.random.default_rng(0)))
    normal = torch.distributions.Normal(torch.tensor([0.5, -3]), torch.tensor([0.1, 2]))
    torch.testing.assert_close(drawn.std(0), normal.scale, rtol=0.05, atol=0)
    policy = actions.distribution(torch.from_numpy(scores), None)
    torch.testing.assert_close(policy.log_probability(drawn), normal.log_prob(drawn).sum(1))
    torch.testing.assert_close(policy.entropy()[0], normal.entropy().sum())
    (likeliest,) = actions.for_environment(actions.choose(scores[:1], None, None))
    assert likeliest.tolist() == [17.5, 10]


@pytest.mark.parametrize(
    ("mask", "complaint"), [([1, 1], "has 2 entries"), ([1, 1, 0, 0], "allows no action")]
)
def test_an_unusable_mask_is_refused(mask, complaint):
    with pytest.raises(InputError, match=complaint):
        actions_of(spaces.MultiDiscrete([2, 2])).legal([mask])


def test_the_default_network_is_an_mlp_with_tanh():
    first, _, last = network = default_network([(3,)], [8], outputs=2)
    inputs = torch.linspace(-9, 9, 300).view(-1, 3)
    torch.testing.assert_close(network(inputs), last(first(inputs).tanh()))


def test_moments_are_those_of_all_rows_so_far():
    rows = np.random.default_rng(0).normal([1000, 0, 50], [0.1, 1, 9], (300, 3)).astype(np.float32)
    rows[200:, 1] += 5
    moments = Moments(np.array([True, True, False]))
    for part in np.split(rows, [1, 200]):
        moments.add(part)
    expected = (rows - rows.mean(0, dtype=float)) / rows.std(0, dtype=float)
    assert moments.standardized(rows)[:, :2] == pytest.approx(expected[:, :2], abs=0.01)
    assert moments.standardized(np.float32([[0, 999, 999]])).tolist() == [[-10, 10, 999]]
