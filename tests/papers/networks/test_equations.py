"""Tests the networks against unbatched NumPy implementations of the papers' equations."""

from itertools import combinations

import numpy as np
import pytest
import torch

from regard._networks.masking import TargetMasks
from regard._papers.networks.registry import get_network_architectures
from regard._papers.networks.tan import FactorizationMachine
from regard._text.windows import Window, make_batch
from regard._training.forward import compute_batch_loss
from regard._training.items import TrainingItem

IDS = np.array([3, 25, 7, 11, 4, 28, 9, 2, 15, 6, 12])
parametrize_spans = pytest.mark.parametrize(
    ("s", "t"), [(2, 4), (0, 0), (9, 10)]
)  # first and last word


class ReferenceLayers:
    """A network's weights as NumPy arrays, and reference implementations of its layers."""

    def __init__(self, network):
        self.state = {key: x.double().numpy() for key, x in network.state_dict().items()}

    def __getitem__(self, key):
        return self.state[key]

    def embed_words(self):
        return np.concatenate([self["words.seen"], self["words.unseen"]])[IDS]

    def apply_linear(self, name, *parts):
        x = np.concatenate(parts, -1)
        return x @ self[f"{name}.weight"].T + self.state.get(f"{name}.bias", 0)

    def _project(self, name, x, h, layer=0):
        return (
            self[f"{name}.weight_{kind}_l{layer}"] @ y + self[f"{name}.bias_{kind}_l{layer}"]
            for kind, y in (("ih", x), ("hh", h))
        )

    def run_lstm(self, name, rows, layer=0):
        h = c = np.zeros(self[f"{name}.weight_hh_l0"].shape[1])
        states = []
        for x in rows:
            i, f, g, o = np.split(sum(self._project(name, x, h, layer)), 4)
            c = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
            h = sigmoid(o) * np.tanh(c)
            states.append(h)
        has_next_layer = f"{name}.weight_hh_l{layer + 1}" in self.state
        return self.run_lstm(name, states, layer + 1) if has_next_layer else np.array(states)

    def run_gru(self, name, rows, h=None):
        h = np.zeros(self[f"{name}.weight_hh_l0"].shape[1]) if h is None else h
        states = []
        for x in rows:
            (xr, xz, xn), (hr, hz, hn) = (np.split(y, 3) for y in self._project(name, x, h))
            z = sigmoid(xz + hz)
            h = (1 - z) * np.tanh(xn + sigmoid(xr + hr) * hn) + z * h
            states.append(h)
        return np.array(states)

    def run_bidirectional(self, name, rows, cell=run_lstm):
        back = cell(self, f"{name}.back", rows[::-1])[::-1]
        return np.hstack([cell(self, f"{name}.ahead", rows), back])

    def compute_additive_scores(self, name, h, q):
        """β_i = u·tanh(W[h_i; q] + b)."""
        return [
            self.apply_linear(f"{name}.score", np.tanh(self.apply_linear(f"{name}.mix", x, q)))
            for x in h
        ]

    def apply_gates(self, parts, q):
        z = softmax([self.apply_linear(f"gates.{k}", part, q) for k, part in enumerate(parts)])
        return (z * parts).sum(0)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(scores):
    return np.exp(scores) / np.exp(scores).sum(0)


def attend(scores, rows):
    return softmax(np.ravel(scores)) @ rows if len(rows) else np.zeros(rows.shape[1])


def compute_distances(s, t):
    return np.array([i - s if i < s else max(0, i - t) for i in range(len(IDS))])


def make_inputs(s, t):
    """Return a batch in which the sentence is padded to the length of a longer one."""
    batch = make_batch([Window(IDS, ((s, t + 1),)), Window(np.arange(1, 15), ((1, 7),))])
    return {key: torch.from_numpy(x) for key, x in batch.items()}


def assert_logits(network, s, t, expected):
    np.testing.assert_allclose(network(**make_inputs(s, t))[0].detach(), expected, atol=1e-4)


def apply_mha(w, name, keys, queries, heads=3):
    k, q = w.apply_linear(f"{name}.key", keys), w.apply_linear(f"{name}.query", queries)
    scorer = w[f"{name}.score.weight"].ravel()
    joined = [
        [attend([np.tanh(np.r_[k_i, q_j] @ scorer) for k_i in k_head], k_head) for q_j in q_head]
        for k_head, q_head in zip(np.hsplit(k, heads), np.hsplit(q, heads), strict=True)
    ]
    return w.apply_linear(f"{name}.output", *joined)


def apply_pct(w, name, h):
    inner = w.apply_linear(f"{name}.0", h)
    return w.apply_linear(f"{name}.2", np.where(inner > 0, inner, np.exp(inner) - 1))


def compute_aen(w, c, t, name):
    if name == "aen-bilstm":
        c, t = (
            w.run_bidirectional("body.context_lstm", c),
            w.run_bidirectional("body.target_lstm", t),
        )
    if name not in ("aen-bilstm", "aen-no-mha"):
        c, t = apply_mha(w, "body.intra", c, c), apply_mha(w, "body.inter", c, t)
    if name not in ("aen-bilstm", "aen-no-pct"):
        c, t = apply_pct(w, "body.context_pct", c), apply_pct(w, "body.target_pct", t)
    return w.apply_linear(
        "body.output", c.mean(0), t.mean(0), apply_mha(w, "body.specific", c, t).mean(0)
    )


@parametrize_spans
@pytest.mark.parametrize("name", ["aen-glove", "aen-no-pct", "aen-no-mha", "aen-bilstm"])
def test_aen_matches_equations(build_network, name, s, t):
    network = build_network(name)
    w = ReferenceLayers(network)
    assert_logits(network, s, t, compute_aen(w, w.embed_words(), w.embed_words()[s : t + 1], name))


def encode_ids(network, ids, segments=None):
    ids, segments = torch.tensor(ids)[None], segments and torch.tensor([segments])
    return network.encoder(ids, torch.tensor([ids.shape[1]]), segments)[0].detach().numpy()


def test_aen_bert_reads_the_target_between_cls_and_sep(build_network):
    network = build_network("aen-bert")
    c, t = encode_ids(network, IDS), encode_ids(network, IDS[[0, 2, 3, 4, -1]])
    assert_logits(network, 2, 4, compute_aen(ReferenceLayers(network), c, t, "aen-bert"))


def test_bert_spc_reads_the_target_as_a_second_segment(build_network):
    network = build_network("bert-spc")
    w = ReferenceLayers(network)
    states = encode_ids(network, np.r_[IDS, IDS[2:5], IDS[-1]], [0] * len(IDS) + [1] * 4)
    assert_logits(
        network,
        2,
        4,
        w.apply_linear("output", np.tanh(w.apply_linear("encoder.pooler", states[0]))),
    )


@pytest.mark.parametrize(("name", "epsilon"), [("aen-glove", 0.2), ("aen-no-lsr", 0.0)])
def test_label_smoothing(build_network, name, epsilon):
    network = build_network(name)
    p = softmax(network(**make_inputs(2, 4))[0].detach().numpy())
    q = (1 - epsilon) * np.array([0, 1, 0]) + epsilon / 3
    loss = compute_batch_loss(
        network,
        [TrainingItem(Window(IDS, ((2, 5),)), (1,))],
        get_network_architectures()[name].settings,
    )
    assert loss.item() == pytest.approx(-q @ np.log(p), abs=1e-5)


def compute_double_sum(w0, w, v, h):
    pairs = combinations(range(len(h)), 2)
    return w0 + w @ h + sum(v[a] @ v[b] * h[a] * h[b] for a, b in pairs)


def test_the_factorization_machine_equals_its_double_sum():
    torch.manual_seed(0)
    machine, h = FactorizationMachine(7, 3), torch.randn(5, 7)
    torch.nn.init.normal_(machine.factors)
    w = ReferenceLayers(machine)
    expected = [
        compute_double_sum(w["linear.bias"], w["linear.weight"], w["factors"], x) for x in h.numpy()
    ]
    np.testing.assert_allclose(machine(h).detach(), expected, atol=1e-4)


@parametrize_spans
@pytest.mark.parametrize(
    "name", [name for name in get_network_architectures() if name.startswith("tan-")]
)
def test_tan_matches_equations(build_network, name, s, t):
    network = build_network(name)
    w, max_length = (
        ReferenceLayers(network),
        6,
    )  # Shorter than the sentence, so positions are clipped.
    v = w.embed_words()
    for edge in (s, t) if name.endswith("-pe") else ():
        rows = [min(max(i - edge + max_length, 0), 2 * max_length - 1) for i in range(len(IDS))]
        v = np.hstack([v, w["positions.weight"][rows]])
    h = w.run_bidirectional("lstm", v)
    target = h[s : t + 1]
    if "fm" in name:
        keys = ("linear.bias", "linear.weight", "factors")
        beta = [compute_double_sum(*(w[f"target_score.{key}"] for key in keys), x) for x in target]
    elif "fc" in name:
        beta = w.apply_linear("target_score.2", np.tanh(w.apply_linear("target_score.0", target)))
    else:
        beta = np.zeros(len(target))
    t_r = attend(beta, target)
    parts = {"sentence": h, "left": h[:s], "right": h[t + 1 :]}
    sums = {
        k: attend(w.compute_additive_scores(f"attentions.{k}", x, t_r), x) for k, x in parts.items()
    }
    assert_logits(network, s, t, w.apply_linear("output", *sums.values()))

    _, weights = network.attend(TargetMasks(**make_inputs(s, t)))
    for part, expected in (sums | {"target": t_r}).items():
        np.testing.assert_allclose(
            weights[part][0, : len(h)].detach().numpy() @ h, expected, atol=1e-4
        )


def test_tan_sentence_attention_depends_on_target_attention(build_network):
    network, masks = build_network("tan-fm"), TargetMasks(**make_inputs(2, 4))
    first, last = (network.attend(masks, (masks.positions == i).float())[1] for i in (2, 4))
    assert (first["sentence"] - last["sentence"]).abs().max() > 1e-3


def test_aen_attention_sums_to_one_over_sentence(build_network):
    weights = (
        build_network("aen-glove")
        .attend(TargetMasks(**make_inputs(2, 4)))[1]["sentence"][0]
        .detach()
    )
    assert weights[: len(IDS)].sum() == pytest.approx(1, abs=1e-5)
    assert not weights[len(IDS) :].any()


def compute_td_lstm(w, e, v, s, t):
    return w.apply_linear(
        "output", w.run_lstm("left", e[: t + 1])[-1], w.run_lstm("right", e[s:][::-1])[-1]
    )


def compute_tc_lstm(w, e, v, s, t):
    return compute_td_lstm(w, [np.r_[x, v] for x in e], v, s, t)


def compute_atae_lstm(w, e, v, s, t):
    h = w.run_lstm("lstm", [np.r_[x, v] for x in e])
    m = [np.tanh(np.r_[w.apply_linear("w_h", x), w.apply_linear("w_v", v)]) for x in h]
    r = attend(w.apply_linear("score", m), h)
    return w.apply_linear(
        "output", np.tanh(w.apply_linear("w_p", r) + w.apply_linear("w_x", h[-1]))
    )


def compute_ian(w, e, v, s, t):
    c, words = w.run_lstm("sentence_lstm", e), w.run_lstm("target_lstm", e[s : t + 1])
    sums = [
        attend(np.tanh(x @ w[f"{name}.w.weight"] @ other.mean(0) + w[f"{name}.bias"]), x)
        for name, x, other in (("target_attention", words, c), ("sentence_attention", c, words))
    ]
    return np.tanh(w.apply_linear("output", *sums))


def compute_memnet(w, e, v, s, t):
    distance = compute_distances(s, t)
    memory, x = ((1 - abs(distance) / len(e))[:, None] * e)[distance != 0], v
    for _ in range(3):
        scores = [np.tanh(w.apply_linear("score", m, x)) for m in memory]
        x = attend(scores, memory) + w.apply_linear("carry", x)
    return w.apply_linear("output", x)


def compute_ram(w, e, v, s, t):
    distance = compute_distances(s, t)[:, None] / len(e)
    memory, x = (
        np.hstack([(1 - abs(distance)) * w.run_bidirectional("lstm", e), distance]),
        np.zeros(16),
    )
    for hop in range(3):
        scores = [w.apply_linear(f"scores.{hop}", m, x, v) for m in memory]
        (x,) = w.run_gru("gru", [attend(scores, memory)], x)
    return w.apply_linear("output", x)


def compute_grnn(w, e, v, s, t):
    padded = np.pad(e, ((1, 1), (0, 0)))
    x = np.array([padded[i : i + 3].ravel() for i in range(len(e))])
    g = np.tanh(w.apply_linear("mix", w.run_bidirectional("gru", x, ReferenceLayers.run_gru)))
    p_l, p_t, p_r = pooled = [
        np.r_[x.mean(0), x.max(0), x.min(0), np.linalg.norm(x, axis=0), x.prod(0)]
        if len(x)
        else np.zeros(5 * g.shape[1])
        for x in (g[:s], g[s : t + 1], g[t + 1 :])
    ]
    h_l, h_t, h_r = (np.tanh(w.apply_linear(f"parts.{k}", p)) for k, p in enumerate(pooled))
    r_l, r_r = (
        sigmoid(w.apply_linear("resets.0", h_l, h_t)),
        sigmoid(w.apply_linear("resets.1", h_r, h_t)),
    )
    h_m = np.tanh(w.apply_linear("both", r_l * h_l, r_r * h_r))
    return w.apply_linear("output", p_t, p_l, p_r, w.apply_gates([h_l, h_r, h_m], h_t))


def compute_ab_lstm(w, e, v, s, t):
    h = w.run_bidirectional("lstm", e)
    return w.apply_linear("output", attend(h @ w["w.weight"] @ h[s : t + 1].mean(0), h))


def compute_bilstm_att_g(w, e, v, s, t):
    h = w.run_bidirectional("lstm", np.vstack([w["ends"][0], e, w["ends"][1]]))
    left, q, right = h[: s + 1], h[s + 1 : t + 2].mean(0), h[t + 2 :]
    parts = np.vstack([left[1:], right[:-1]]), left, right
    sums = [
        attend(w.compute_additive_scores(f"attentions.{k}", x, q), x) for k, x in enumerate(parts)
    ]
    return np.tanh(w.apply_linear("output", w.apply_gates(sums, q)))


@parametrize_spans
@pytest.mark.parametrize(
    "equations",
    [
        compute_td_lstm,
        compute_tc_lstm,
        compute_atae_lstm,
        compute_ian,
        compute_memnet,
        compute_ram,
        compute_grnn,
        compute_ab_lstm,
        compute_bilstm_att_g,
    ],
)
def test_baseline_matches_equations(build_network, equations, s, t):
    network = build_network(equations.__name__.removeprefix("compute_").replace("_", "-"))
    w = ReferenceLayers(network)
    e = w.embed_words()
    assert_logits(network, s, t, equations(w, e, e[s : t + 1].mean(0), s, t))
