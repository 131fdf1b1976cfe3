"""How well `--per-text` tells an article's sentiment towards one person.

    python benchmarks/per_text.py PerSenT/dev.csv

The file is a split of PerSenT (Bastan et al. 2020; github.com/MHDBST/PerSenT). An article that does
not hold the name as PerSenT gives it has no label, and is scored as neutral.
"""

import argparse

import pandas
from sklearn.metrics import accuracy_score, classification_report, f1_score

import regard


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("file")
    parser.add_argument("--model")
    parser.add_argument("--threads", type=int)
    arguments = parser.parse_args()
    result = regard.analyze_frame(
        pandas.read_csv(arguments.file, keep_default_na=False),
        model=regard.load(arguments.model, threads=arguments.threads),
        text_column="DOCUMENT",
        target_column="TARGET_ENTITY",
        per_text=True,
    )
    expected = list(result["TRUE_SENTIMENT"].str.lower())
    predicted = list(result["sentiment"].fillna("neutral"))
    print(classification_report(expected, predicted, digits=3))
    print(
        f"{len(result)} articles, {(result['status'] != 'ok').sum()} without the name, "
        f"{result.filter(regex='^n_').sum().sum():,} mentions: "
        f"macro-F1 {100 * f1_score(expected, predicted, average='macro'):.1f}, "
        f"accuracy {100 * accuracy_score(expected, predicted):.1f}"
    )


if __name__ == "__main__":
    main()
