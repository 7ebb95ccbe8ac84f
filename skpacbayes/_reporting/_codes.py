"""The stable codes of a certificate's assumptions, in words."""

VOIDED_BY = {
    "iid_rows": "rows that are not independent draws from the population that the model will meet",
    "iid_groups": "groups that are not independent draws from the population that it will meet",
    "no_earlier_fit": "an earlier step (scaling, feature selection) fitted on these rows",
    "no_outer_search": "an outer search, or any setting chosen by looking at these rows",
    "single_seed": "trying several seeds and keeping the best",
    "row_by_row": "a weight, step or model that treats a row differently given the other rows",
    "blind_module": "a module whose starting weights were fitted on these rows",
    "blind_problem": "a problem whose features, decoder or loss were shaped by these rows",
    "known_classes": "a class that exists but is not in the list",
    "known_subgroups": "a subgroup that exists but is not among these rows",
    "blind_mask": "a prior_mask chosen by looking at the data",
    "no_derived_rows": "prior rows derived from bound rows (copies, SMOTE)",
    "valid_proof": "a mistake in this estimator's own inequality, which skpacbayes cannot check",
    "valid_kernel": "a kernel that is not positive semidefinite, or was tuned on these rows",
    "unseen_rows": "a trained model that has seen these rows, in training or in tuning",
    "blind_fit_params": "a fit parameter, such as eval_set, that holds any of these rows",
    "fixed_model": "choosing the model, its threshold or the risks by their results on these rows",
}

_INSIDE = "PACBayesModelSelector(pipeline, param_grid={})"
# For the assumptions that can be seen to be broken: what happened, and the fix.
BREACHES = {
    "no_earlier_fit": (
        "an earlier step was fitted on the rows that the bound counts",
        f"Fit {_INSIDE}, which shows the steps the prior rows only.",
    ),
    "iid_rows": (
        "the rows were resampled before they reached the estimator",
        f"Fit {_INSIDE}, which resamples the prior rows only.",
    ),
    "no_outer_search": (
        "a search chose these settings on the same rows, and the bound has not paid for it",
        "Search with PACBayesModelSelector and keep its winner as fitted, or wrap the whole "
        "search in HoldoutClassifier.",
    ),
    "row_by_row": (
        "what an earlier step or an ensemble makes of a row depends on the other rows",
        "Learn statistics in a step's fit, and wrap an ensemble in HoldoutClassifier.",
    ),
    "unseen_rows": (
        "the model was trained on some of the rows that the bound counts",
        "Certify it on rows that it has never seen.",
    ),
    "blind_fit_params": (
        "a fit parameter, such as eval_set, holds rows that the bound counts",
        "Take those rows out of X before fit.",
    ),
    "same_model": (
        "the selector and its winner hold different certificates, as after a refit of the winner",
        "Fit the selector again, and keep its winner as fitted.",
    ),
}


def breach_notice(breaches: list[str] | tuple[str, ...]) -> str:
    """Say that a certificate is no guarantee, why, and what to do."""
    found = [BREACHES.get(code, (f"{code} is broken", "")) for code in breaches]
    causes, fixes = zip(*found, strict=True)
    return f"This is not a guarantee: {'; '.join(causes)}. {' '.join(fixes)}".strip()
