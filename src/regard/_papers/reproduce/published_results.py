"""The scores that the AEN and TAN papers report, and the sentences for TAN's attention figures."""

from dataclasses import dataclass

type PublishedScores = tuple[float, ...]
"""The accuracy, followed by the macro-F1 if the paper reports it."""


@dataclass(frozen=True)
class PublishedTable:
    name: str
    corpora: tuple[str, ...]
    rows: dict[str, str]
    """For each architecture, one "accuracy/macro-F1" entry per corpus, or "-" if there is none."""

    def parse_cells(self) -> dict[tuple[str, str], PublishedScores]:
        """Return the reported scores by architecture and corpus."""
        return {
            (model, corpus): tuple(map(float, cell.split("/")))
            for model, row in self.rows.items()
            for corpus, cell in zip(self.corpora, row.split(), strict=True)
            if cell != "-"
        }


# Both papers attribute the Twitter SVM to Kiritchenko et al., but it is from Dong et al.
AEN = PublishedTable(
    "aen",
    ("twitter", "restaurant", "laptop"),
    {
        "feature-svm": "-           80.16       70.49",
        "svm-dep":     "63.40/63.30 -           -",
        "adarnn":      "66.30/65.90 -           -",
        "memnet":      "68.50/66.91 78.16/65.83 70.33/64.09",
        "td-lstm":     "70.80/69.00 75.63       68.13",
        "atae-lstm":   "-           77.20       68.70",
        "ian":         "-           78.60       72.10",
        "ram":         "69.36/67.30 80.23/70.80 74.49/71.35",
        "aen-no-pct":  "70.66/69.07 80.17/70.50 72.72/67.50",
        "aen-no-mha":  "71.24/69.53 79.19/70.28 71.78/66.50",
        "aen-no-lsr":  "70.80/69.20 80.00/71.08 72.88/68.69",
        "aen-bilstm":  "72.10/70.42 79.73/70.37 73.12/69.80",
        "aen-glove":   "72.83/69.81 80.98/72.14 73.51/69.04",
        "bert-spc":    "73.55/72.14 84.46/76.98 78.99/75.03",
        "aen-bert":    "74.71/73.13 83.12/73.76 79.93/76.31",
    },
)  # fmt: skip

TAN = PublishedTable(
    "tan",
    ("restaurant", "laptop", "twitter", "z-dataset"),
    {
        "feature-svm":  "80.16       70.49       -           -",
        "svm-dep":      "-           -           63.40/63.30 -",
        "adarnn":       "-           -           66.30/65.90 -",
        "target-dep":   "-           -           71.10/69.90 -",
        "tc-lstm":      "78.00/66.73 71.83/68.43 71.50/69.50 -",
        "memnet":       "80.95       72.37       68.50/66.91 -",
        "ian":          "78.60       72.10       -           -",
        "ram":          "80.23/70.80 74.49/71.35 69.36/67.30 -",
        "grnn":         "-           -           -           71.96/69.55",
        "ab-lstm":      "-           -           72.60/72.20 -",
        "bilstm-att-g": "-           -           73.60/72.10 75.00/72.30",
        "tan-mean":     "79.59/70.25 71.16/67.45 71.53/69.65 72.91/70.05",
        "tan-mean-pe":  "80.71/72.45 72.88/68.37 71.68/70.04 74.19/71.84",
        "tan-fc":       "82.14/74.86 74.92/70.98 73.99/72.74 75.73/73.50",
        "tan-fc-pe":    "82.77/75.09 75.70/71.58 74.71/73.12 75.56/73.22",
        "tan-fm":       "82.14/74.44 75.40/71.37 74.86/73.60 75.64/73.20",
        "tan-fm-pe":    "82.23/74.99 75.86/71.93 73.99/72.83 76.41/73.99",
    },
)  # fmt: skip

PUBLISHED_TABLES = (AEN, TAN)
PUBLISHED_CELLS = frozenset(cell for table in PUBLISHED_TABLES for cell in table.parse_cells())

PUBLISHED_SIZES = {
    "td-lstm": (1.44, 12.41),
    "atae-lstm-table3": (2.53, 16.61),
    "ian-table3": (2.16, 15.30),
    "ram-table3": (6.13, 31.18),
    "memnet-table3": (0.36, 7.82),
    "aen-bert": (112.93, 451.84),
    "aen-bilstm": (3.97, 22.52),
    "aen-glove": (1.16, 11.04),
}
"""AEN's Table 3: millions of trained parameters, and megabytes."""


ATTENTION_CORPUS = "restaurant"

SHIFT_SENTENCE = "the wine prices are outrageous , though every bottle was delicious ."
SHIFT_TARGET = "wine prices"
SHIFT_WEIGHTS = (1.0, 0.75, 0.5, 0.25, 0.0)
"""The target attention weights to force on the first of the two words of `SHIFT_TARGET`."""

CONTRAST_SENTENCE = "the soup was bland , the bread was fresh , and our waiter was rude ."
CONTRAST_TARGETS = ("soup", "bread", "waiter")
