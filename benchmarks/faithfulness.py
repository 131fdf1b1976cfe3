"""Whether the words that `--explain` puts first are the ones that the answer rests on.

    python benchmarks/faithfulness.py examples/labelled.csv

For each marked mention, it removes the k words with the highest weights together, or k random
words, or the k with the lowest weights, and asks the model again. With k = 1 the top word wins by
construction, as that is how it was weighed; k = 2 and 3 are the test. It exits 1 unless the top
words lower the label's probability more than both others, by more than the 95% margin.
"""

import argparse
import random
import statistics
import sys

import regard
from regard._inference.occlusion import explain_mention, remove_words
from regard._io.corpora.corpus import read_corpus

CHOICES = ("top", "random", "lowest")
SIZES = (1, 2, 3)


def run_trial(model, text, span, rng):
    """Map each (size, choice) to the drop in probability and whether the label changed."""
    (mention,) = model.predict(text, [span])
    weights = explain_mention(model, text, mention) if mention.status == "ok" else []
    if len(weights) < 2 * max(SIZES):
        return None
    ranked = [(word.start, word.end) for word in sorted(weights, key=lambda word: -word.weight)]
    outcome = {}
    for size in SIZES:
        removals = ranked[:size], rng.sample(ranked, size), ranked[-size:]
        for choice, words in zip(CHOICES, removals, strict=True):
            shortened_text, shifted_span = remove_words(text, (0, len(text)), span, words)
            (after,) = model.predict(shortened_text, [shifted_span])
            drop = mention.confidence - after.probabilities[mention.label]
            outcome[size, choice] = drop, after.label != mention.label
    return outcome


def compute_mean_and_margin(values):
    return statistics.fmean(values), 1.96 * statistics.stdev(values) / len(values) ** 0.5


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("file", help="a labelled file, in any format that `regard evaluate` reads")
    parser.add_argument("--model", metavar="DIR")
    parser.add_argument("--mentions", type=int, default=500, help="the maximum number of mentions")
    arguments = parser.parse_args()
    model, rng = regard.load(arguments.model), random.Random(0)
    examples = read_corpus(arguments.file).examples
    mentions = [
        (example.text, (a.start, a.end)) for example in examples for a in example.annotations
    ]
    sampled_mentions = rng.sample(mentions, min(arguments.mentions, len(mentions)))
    trials = [
        outcome for text, span in sampled_mentions if (outcome := run_trial(model, text, span, rng))
    ]
    if len(trials) < 2:
        sys.exit(f"Too few mentions have {2 * max(SIZES)} other words around them.")
    print(
        f"{len(trials)} of {len(sampled_mentions)} mentions have "
        f"{2 * max(SIZES)} or more other words.\n"
    )
    print(f"{'removed':12}{'fall in probability':>22}{'label changed':>16}")
    faithful = True
    for size in SIZES:
        for choice in CHOICES:
            drop, margin = compute_mean_and_margin([outcome[size, choice][0] for outcome in trials])
            changed = statistics.fmean(outcome[size, choice][1] for outcome in trials)
            print(f"{size} {choice:10}{drop:14.3f} ± {margin:.3f}{changed:16.1%}")
            if choice != "top":
                gaps = [outcome[size, "top"][0] - outcome[size, choice][0] for outcome in trials]
                mean_gap, margin = compute_mean_and_margin(gaps)
                faithful = faithful and mean_gap > margin
    print(f"\nThe top words {'matter' if faithful else 'do NOT clearly matter'} most.")
    sys.exit(not faithful)


if __name__ == "__main__":
    main()
