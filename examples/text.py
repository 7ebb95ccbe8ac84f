"""Certify a text classifier, and search the vectoriser's settings with it."""

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import Pipeline

from skpacbayes import PACBayesModelSelector, PriorSVC

TOPICS = {
    "billing": "invoice refund charge card payment price receipt discount tax overdue",
    "delivery": "parcel courier late address tracking damaged depot customs missing driver",
    "account": "password login email locked profile reset username verify settings delete",
}
COMMON = "hello please help my the is was order today again thanks problem cannot why still need"


def draw_tickets(n: int, rng: np.random.Generator) -> tuple[list[str], np.ndarray]:
    """Simulate support tickets: common words, words of the topic, and a few of any topic."""
    labels, stray = rng.choice(list(TOPICS), n), " ".join(TOPICS.values())
    tickets = []
    for label in labels:
        sources = [(COMMON, 8), (TOPICS[label], 4), (stray, 1)]
        words = [w for text, mean in sources for w in rng.choice(text.split(), rng.poisson(mean))]
        tickets.append(" ".join(rng.permutation(words)))
    return tickets, labels


rng = np.random.default_rng(0)
tickets, y = draw_tickets(2000, rng)

# The vocabulary and the IDF weights are learnt, so the vectoriser belongs inside the selector.
model = Pipeline([("tfidf", TfidfVectorizer()), ("svm", PriorSVC(kernel="linear", random_state=0))])
grid = {"tfidf__ngram_range": [(1, 1), (1, 2)], "svm__C": [0.1, 1, 10]}
search = PACBayesModelSelector(model, grid).fit(tickets, y)
print(f"Chosen: {search.best_params_}\n")
print(search.certificate_)

new_tickets, y_new = draw_tickets(5000, rng)
print(f"\nError on {len(y_new)} new tickets: {1 - search.score(new_tickets, y_new):.4f}")
