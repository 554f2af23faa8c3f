"""tfidf.py FOLDER...: the accuracy of scikit-learn's TF-IDF with logistic regression.

Each folder has train.csv and test.csv (or valid.csv), with a text and a label in two columns.
"""

import csv
import sys
from pathlib import Path

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union

WORD = "[\u4e00-\u9fff]|[^\\W\u4e00-\u9fff]{2,}"  # Chinese has no spaces, so each sign is a word


def columns(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(zip(*list(csv.reader(file))[1:], strict=True))


for folder in map(Path, sys.argv[1:]):
    words = TfidfVectorizer(token_pattern=WORD, ngram_range=(1, 2), sublinear_tf=True)
    letters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
    model = make_pipeline(make_union(words, letters), LogisticRegression(C=10, max_iter=1000))
    model.fit(*columns(folder / "train.csv"))
    scored = next(path for path in (folder / "test.csv", folder / "valid.csv") if path.exists())
    print(f"{folder.name} {100 * model.score(*columns(scored)):.1f}", flush=True)
