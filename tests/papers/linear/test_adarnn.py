import numpy as np
import pytest

from regard._papers.linear.adarnn import build_binary_tree, compute_node_vectors, concatenate_trees
from regard._papers.linear.architectures import LinearSettings, get_linear_architectures
from regard._papers.linear.contexts import DependencyTree, MentionContext
from regard._papers.linear.features import FeatureResources, build_index
from regard._papers.linear.trainers import compute_gradients, create_initial_weights

RELATIONS = ("det", "nsubj", "ROOT", "advmod", "acomp")
TREE = DependencyTree(("",) * 5, (1, 2, -1, 4, 2), RELATIONS)
SUBJECT_CONTEXT = MentionContext(("the",), ("soup",), ("is", "very", "good"), TREE)
SINGLE_WORD_CONTEXT = MentionContext((), ("soup",), (), DependencyTree(("",), (-1,), ("ROOT",)))
PREDICATE_CONTEXT = MentionContext(("the", "soup", "is", "very"), ("good",), (), TREE)
RESOURCES = FeatureResources(
    words=build_index(SUBJECT_CONTEXT.collapsed, 1), relations=build_index(RELATIONS, 1)
)


@pytest.fixture
def weights():
    rng = np.random.default_rng(0)
    initial_weights = create_initial_weights(
        LinearSettings(dimensions=3, functions=2), RESOURCES, 3, rng
    )
    return {name: rng.normal(0, 0.5, array.shape) for name, array in initial_weights.items()}


def test_root_vector_matches_paper_equations(weights):
    def compose(left, right, relation):
        x = np.concatenate([left, right])
        s = np.concatenate([weights["choose"], weights["choose_by_relation"]]).T
        odds = np.exp(2 * s @ np.concatenate([x, np.eye(6)[RESOURCES.relations[relation]]]))
        w, b = np.split(weights["compose"].T, 2), np.split(weights["compose_bias"], 2)
        return np.tanh(sum(odds[c] / odds.sum() * (w[c] @ x + b[c]) for c in range(2)))

    the, target, is_, very, good = weights["vectors"][1:]
    predicate = compose(compose(very, good, "advmod"), is_, "acomp")
    expected = compose(compose(the, target, "det"), predicate, "nsubj")
    trees = concatenate_trees(
        [
            build_binary_tree(context, RESOURCES)
            for context in (PREDICATE_CONTEXT, SINGLE_WORD_CONTEXT, SUBJECT_CONTEXT)
        ]
    )
    roots = compute_node_vectors(trees, weights)[0][trees.roots]
    np.testing.assert_allclose(roots[1:], [target, expected])


def test_gradient_matches_finite_differences(weights):
    trees, gold = (
        concatenate_trees(
            [
                build_binary_tree(context, RESOURCES)
                for context in (SUBJECT_CONTEXT, SINGLE_WORD_CONTEXT, PREDICATE_CONTEXT)
            ]
        ),
        np.array([2, 1, 0]),
    )

    def compute_loss():
        logits = compute_node_vectors(trees, weights)[0][trees.roots] @ weights["output"]
        logits += weights["output_bias"]
        return np.mean(np.log(np.exp(logits).sum(1)) - logits[range(3), gold])

    gradients, base_loss = compute_gradients(trees, gold, weights), compute_loss()
    for name, array in weights.items():
        for index in np.ndindex(array.shape):
            array[index] += 1e-7
            assert gradients[name][index] == pytest.approx(
                (compute_loss() - base_loss) / 1e-7, abs=1e-5
            ), name
            array[index] -= 1e-7


def test_parameter_count_matches_paper():
    weights = create_initial_weights(
        LinearSettings(), FeatureResources(), 3, np.random.default_rng(0)
    )
    assert weights.pop("choose_by_relation").shape[1] == 10
    del weights["vectors"]
    assert (
        sum(array.size for array in weights.values())
        == get_linear_architectures()["adarnn"].parameter_count
        == 13_328
    )
