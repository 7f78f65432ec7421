from benchmarks.best_search import LEAST_GAIN, searched
from shotlab.methods.best.params import BestParams

START = BestParams(members=["a", "b"], turns={"a": [0, 1, 2]}, ridge=2.0)


def test_the_search_finds_planted_settings_and_leaves_those_that_hardly_matter():
    def score(params):
        resembles = bool(params.resemblance and params.resemblance.weight == 0.3)
        first = params.members == ["b", "a"]
        # The resemblance helps only after the members' order has changed, in the second round.
        planted = first + first * resembles + (params.turns["a"] == [0, 2])
        return planted + LEAST_GAIN / 2 * (params.ridge == 4)

    expected = {"members": ["b", "a"], "turns.a": [0, 2], "resemblance": {"weight": 0.3}}
    assert searched(START, ["a"], score) == START.changed(expected)
