"""The folds, the heads, the calibration and the estimate, on features with a known law."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from scipy.stats import binomtest
from sklearn.metrics import balanced_accuracy_score, confusion_matrix
from sklearn.preprocessing import normalize

from shotlab.classifier.fitting import measurement
from shotlab.classifier.fitting.familiarity import FALSE_ALARMS, familiarity
from shotlab.classifier.fitting.folds import Labelled
from shotlab.classifier.fitting.heads import HEADS, fit_head
from shotlab.classifier.fitting.measurement import Measurement, measure, wilson
from shotlab.classifier.fitting.selection import calibrate, choose


def drawn(rng, counts, noise=0.5):
    labels = np.repeat(range(len(counts)), counts)
    features = normalize(np.eye(16)[labels] + rng.normal(0, noise, (len(labels), 16)))
    return features, Labelled(labels, np.arange(len(labels)), len(counts))


@pytest.mark.parametrize("seed", range(20))
def test_no_group_spans_folds_and_no_image_is_scored_twice(seed):
    rng = np.random.default_rng(seed)
    data = Labelled(rng.integers(5, size=30), rng.integers(rng.integers(2, 40), size=30), 5)
    times = np.zeros(30)
    for fitted, scored in data.folds(5):
        assert not set(data.groups[fitted]) & set(data.groups[scored])
        assert set(data.labels[scored]) <= set(data.labels[fitted])
        times += scored
    assert times.max() == 1


def test_each_class_is_spread_over_the_folds_and_a_lone_image_is_always_fitted(rng):
    _, data = drawn(rng, [1, 2, 5, 20])
    folds = list(data.folds(5))
    counts = np.array([np.bincount(data.labels[scored], minlength=4) for _, scored in folds])
    assert counts.max(0).tolist() == [0, 1, 1, 4]
    assert counts.sum(0).tolist() == [0, 2, 5, 20]
    assert all(fitted[0] for fitted, _ in folds)


@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize("counts", [[3, 9], [3, 9, 5]])
def test_each_head_learns_and_copies_in_a_group_do_not_move_it(rng, head, counts):
    (features, data), (new, truth) = drawn(rng, counts, 0.2), drawn(rng, [50] * len(counts), 0.2)
    logits = fit_head(head, features, data).logits(new)
    assert (logits.argmax(1) == truth.labels).mean() > 0.9
    rows = np.r_[: len(features), [0] * 7]
    np.testing.assert_allclose(
        fit_head(head, features[rows], data[rows]).logits(new), logits, atol=0.03
    )


def test_the_logistic_head_minimises_the_balanced_cross_entropy(rng):
    features, data = drawn(rng, [3, 9, 5])
    head = fit_head("logistic", features, data)
    points, weights = normalize(features - head.centre), 17 / 3 / np.array([3, 9, 5])[data.labels]

    def objective(flat):
        logs = log_softmax(points @ flat.reshape(3, 16).T, axis=1)[range(17), data.labels]
        return flat @ flat / 2 - weights @ logs

    np.testing.assert_allclose(head.weight.ravel(), minimize(objective, np.zeros(48)).x, atol=0.01)


def test_calibration_finds_the_true_scale(rng):
    logits = rng.normal(size=(4000, 4))
    labels = rng.multinomial(1, softmax(2.5 * logits, axis=1)).argmax(1)
    assert calibrate(logits, Labelled(labels, np.arange(4000), 4))[0] == pytest.approx(
        2.5, rel=0.06
    )


def test_ten_right_answers_do_not_make_it_certain():
    labels = np.arange(10) % 2
    scale, _ = calibrate(np.eye(2)[labels], Labelled(labels, np.arange(10), 2))
    assert softmax([scale, 0])[0] == pytest.approx(11 / 12, abs=1e-3)


def test_the_informative_model_is_chosen_and_is_calibrated_on_new_images(rng):
    (features, data), (new, truth) = drawn(rng, [60] * 4), drawn(rng, [1000] * 4)
    choice = choose([rng.permutation(features), features], data)
    probabilities = choice.probabilities([None, new])
    accuracy = (probabilities.argmax(1) == truth.labels).mean()
    assert choice.best.model == 1
    assert probabilities.max(1).mean() == pytest.approx(accuracy, abs=0.05)


def test_a_held_out_label_cannot_reach_its_own_prediction(rng, monkeypatch):
    features, data = drawn(rng, [6, 6, 6])
    fitted, scored = next(data.folds(3))
    plain = Labelled.folds
    monkeypatch.setattr(measurement, "OUTER_FOLDS", None)
    monkeypatch.setattr(
        Labelled, "folds", lambda self, n: plain(self, n) if n else [(fitted, scored)]
    )
    altered = Labelled(np.where(scored, (data.labels + 1) % 3, data.labels), data.groups, 3)
    first, second = (measure([features], one).probabilities for one in (data, altered))
    np.testing.assert_array_equal(first, second)


def test_repeat_shots_under_random_labels_are_at_chance_only_if_they_are_grouped(rng, monkeypatch):
    monkeypatch.setattr(measurement, "OUTER_FOLDS", 4)
    parts = np.arange(40).repeat(3)
    features = normalize(rng.normal(size=(40, 64))[parts] + rng.normal(0, 0.1, (120, 64)))
    grouped = measure([features], Labelled(parts % 4, parts, 4)).accuracy()
    loose = measure([features], Labelled(parts % 4, np.arange(120), 4)).accuracy()
    assert grouped.low < 25 < grouped.high < loose.low


def test_the_figures_agree_with_scikit_learn(rng):
    _, data = drawn(rng, [4, 30, 11])
    found = Measurement(data.groups, data, rng.dirichlet([1, 1, 1], 45))
    assert found.accuracy().mean == pytest.approx(
        100 * balanced_accuracy_score(data.labels, found.predicted)
    )
    assert found.coverage(0) == pytest.approx((100, found.accuracy().mean))
    np.testing.assert_array_equal(found.confusion, confusion_matrix(data.labels, found.predicted))


@pytest.mark.parametrize("right", [0, 7, 20])
def test_the_interval_is_wilsons(right):
    expected = binomtest(right, 20).proportion_ci(method="wilson")
    assert wilson(right / 20, 20)[1:] == pytest.approx(100 * np.array(expected), abs=1e-9)


def test_the_interval_covers_with_uneven_classes_and_repeat_shots(rng):
    recalls, labels = np.array([0.6, 0.8, 0.9, 0.95]), np.repeat(range(4), [5, 8, 20, 40])
    parts, hits = np.arange(73).repeat(4), 0
    data = Labelled(labels[parts], parts, 4)
    for _ in range(400):
        predicted = np.where(rng.random(73) < recalls[labels], labels, (labels + 1) % 4)
        found = Measurement(parts, data, np.eye(4)[predicted[parts]]).accuracy()
        hits += found.low <= 100 * recalls.mean() <= found.high
    assert 0.9 < hits / 400 < 0.99


def test_strangers_are_caught_at_the_stated_cost_which_a_varied_class_does_not_bear_alone(rng):
    def spread(counts):
        labels = np.repeat(range(len(counts)), counts)
        return drawn(rng, counts, np.array([0.08, 0.08, 0.08, 0.16, 0.08])[labels, None])

    means, least = familiarity(*spread([100] * 4))
    new, truth = spread([1000] * 5)
    strange = np.bincount(truth.labels, (new @ means.T < least).all(1)) / 1000
    assert strange[:4].mean() == pytest.approx(FALSE_ALARMS, abs=0.025)
    assert strange[4] > 0.95
    alike = (new @ means.T < least.mean()).all(1)
    assert strange[3] < alike[truth.labels == 3].mean() / 2


def test_a_class_with_one_image_is_not_taken_for_strangers(rng):
    means, least = familiarity(*drawn(rng, [1, 100, 100], 0.15))
    assert (drawn(rng, [1000], 0.15)[0] @ means.T < least).all(1).mean() < 0.15
