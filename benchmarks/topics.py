"""The accuracy of a codebook on NHS comments, and the time that it adds to `extract`.

    python benchmarks/topics.py pxtextmining/v6framework_230831.csv

The file holds patients' comments that NHS England coded, from The-Strategy-Unit/pxtextmining on
GitHub. The codebook is the specific topics with at least 100 comments, and the comments with
exactly one of them are scored. A comment's predicted topic is the most frequent among its opinions,
apart from "other". The file is a test set: choose no setting on it.
"""

import argparse
import csv
import random
import time
from collections import Counter
from pathlib import Path
from statistics import fmean, stdev

import regard
from regard._core.types import OTHER_TOPIC, TopicExample
from regard._inference.model import fit_codebook, get_router
from regard._inference.predictor import Predictor
from regard._inference.target_resolution import build_text_input
from regard._inference.topic_features import compute_features
from regard._inference.topics import check_topics

MIN_COMMENT_COUNT = 100
UNSPECIFIC_TOPICS = (
    "Not assigned",
    "Labelling not possible",
    "Negative experience & dissatisfaction",
    "Positive experience & gratitude",
    "Unspecified communication",
)


def read_comments(path):
    """Return the topic names, and an example for each comment that has exactly one of them."""
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["FFT answer"].strip()]
    columns = list(rows[0])
    topic_columns = columns[columns.index(UNSPECIFIC_TOPICS[0]) :]
    row_topics = [[name for name in topic_columns if row[name] in ("1", "1.0")] for row in rows]
    counts = Counter(name for topics in row_topics for name in topics)
    names = sorted(
        name for name in counts.keys() - UNSPECIFIC_TOPICS if counts[name] >= MIN_COMMENT_COUNT
    )
    comments = []
    for row, topics in zip(rows, row_topics, strict=True):
        if len(selected := [name for name in topics if name in names]) == 1:
            comments.append(TopicExample(row["FFT answer"], selected[0]))
    return names, comments


def get_majority_topic(topics):
    counts = Counter(topic for topic in topics if topic not in (None, OTHER_TOPIC))
    return max(counts, key=counts.get, default=OTHER_TOPIC)


def draw_examples(comments, names, example_count, seed):
    generator = random.Random(seed)
    return tuple(
        example
        for name in names
        for example in generator.sample(
            [comment for comment in comments if comment.topic == name], example_count
        )
    )


def create_predictor(model, names, comments):
    """Return a function from examples to each comment's topic. The model runs only once."""
    router = get_router(model)
    primary = router.primary
    chunk = [build_text_input(comment.text, None) for comment in comments]
    inputs = router.dispatch_chunk(chunk, Predictor.detect_opinions)
    features = compute_features(primary.get_topic_encoder(), inputs, primary.resources)

    def predict_topics(examples):
        codebook = fit_codebook(router, check_topics(names), examples)
        return [
            get_majority_topic(codebook.classify_text(topic_input, text_features))
            # `extract` gives no topic to a text in a language that the model does not support.
            if topic_input.language in (None, *router.languages)
            else OTHER_TOPIC
            for topic_input, text_features in zip(inputs, features, strict=True)
        ]

    return predict_topics


def time_extraction(model, texts, **options):
    """Return the CPU seconds of `extract_many`, apart from fitting, and each text's topic."""
    model.extract(texts[0], **options)
    start = time.process_time()
    extractions = list(model.extract_many(texts, **options))
    seconds = time.process_time() - start
    return seconds, [
        get_majority_topic([extraction.topic, *(opinion.topic for opinion in extraction.opinions)])
        for extraction in extractions
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("file")
    parser.add_argument("--model")
    parser.add_argument("--draws", type=int, default=10, help="random draws of the examples")
    parser.add_argument("--timed", type=int, default=500, help="comments to time `extract` on")
    arguments = parser.parse_args()
    model = regard.load(arguments.model, threads=1)
    names, comments = read_comments(arguments.file)
    predict_topics = create_predictor(model, names, comments)
    print(f"{len(names)} topics, {len(comments):,} comments")
    for example_count in (0, 3, 10):
        accuracies, other_shares = [], []
        for seed in range(arguments.draws if example_count else 1):
            examples = draw_examples(comments, names, example_count, seed)
            example_texts = {example.text for example in examples}
            predictions = predict_topics(examples)
            pairs = [
                (comment.topic, predicted)
                for comment, predicted in zip(comments, predictions, strict=True)
                if comment.text not in example_texts
            ]
            accuracies.append(100 * fmean(expected == predicted for expected, predicted in pairs))
            other_shares.append(100 * fmean(predicted == OTHER_TOPIC for _, predicted in pairs))
        deviation = f" ± {stdev(accuracies):.1f}" if len(accuracies) > 1 else ""
        print(
            f"{example_count:>2} examples a topic: accuracy {fmean(accuracies):.1f}{deviation}, "
            f"other {fmean(other_shares):.1f}%",
            flush=True,
        )

    step = max(1, len(comments) // arguments.timed)
    texts = [comment.text for comment in comments[::step]]
    general_seconds, _ = time_extraction(model, texts)
    codebook_seconds, topics = time_extraction(model, texts, topics=names, topic_examples=examples)
    assert topics == predictions[::step], "`extract_many` and the cached features disagree."
    print(
        f"extract on {len(texts):,} comments: {general_seconds:.2f} s without topics, "
        f"{codebook_seconds:.2f} s with them, ratio {codebook_seconds / general_seconds:.2f}"
    )


if __name__ == "__main__":
    main()
