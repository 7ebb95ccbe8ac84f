"""The stable codes of a certificate's assumptions, in words."""

from collections.abc import Mapping, Sequence
from typing import Any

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


def breach_notice(breaches: Sequence[str], checks: Sequence[Mapping[str, Any]]) -> str:
    """Say that a certificate is no guarantee, why, and what to do."""
    found = [(check["cause"], check["fix"]) for check in checks if check["cause"] is not None]
    if not found:  # format 2 kept the codes alone
        fix = "Fit or certify again, to be told the fix."
        found = [(f"there was {VOIDED_BY.get(code, code)}", fix) for code in breaches]
    causes, fixes = (dict.fromkeys(part) for part in zip(*found, strict=True))
    return (
        f"This is not a guarantee, so every bound is trivial: {'; '.join(causes)}. "
        f"{' '.join(fixes)}"
    )
