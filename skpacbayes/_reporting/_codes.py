"""The stable codes of a certificate's assumptions, in words."""

from collections.abc import Mapping, Sequence
from typing import Any

ASSUMED = {
    "iid_rows": "The rows were drawn at random from one population, independently of each other.",
    "iid_groups": "The groups were drawn at random from one population, independently of each "
    "other.",
    "no_earlier_fit": "No earlier step, such as scaling or choosing columns, learnt from the "
    "test rows.",
    "no_outer_search": "Results on the test rows guided no setting, except in a search that the "
    "guarantee allows for.",
    "single_seed": "Nobody tried several seeds (random splits) and kept the best result.",
    "row_by_row": "Each case is weighted and answered by itself, whatever the other cases are.",
    "blind_module": "The network's starting weights were not fitted on these rows.",
    "blind_problem": "These rows did not shape the problem's features, decoder or loss.",
    "known_classes": "Every class that exists is in the model's list.",
    "known_subgroups": "Every subgroup that exists is among these rows.",
    "blind_mask": "The split of the rows (prior_mask) was chosen without looking at them.",
    "no_derived_rows": "No training row is a copy or a blend (SMOTE) of a test row.",
    "valid_proof": "The estimator's own inequality is correct, which skpacbayes cannot check.",
    "valid_kernel": "The kernel is valid (positive semidefinite), and was not tuned on these rows.",
    "unseen_rows": "The model, which was trained beforehand, never saw these rows in training or "
    "tuning.",
    "blind_fit_params": "No extra input to training, such as eval_set, holds any of these rows.",
    "fixed_model": "The model, its threshold and the claims were chosen before anyone saw their "
    "results on these rows.",
    "given_answers": "The answers are the model's own, each for its row. Nobody checked what the "
    "model was trained on, since only its answers were given.",
    "given_baseline": "The baseline never saw these rows. Nobody checked that, since only its "
    "answers were given.",
    "earlier_rows": "Each answer came from a model that was trained and tuned on earlier rows "
    "only.",
    "fixed_period": "The model's results had no say in the period, in its number of rows, or in "
    "which of them are here.",
    "same_model": "The model is the one that was certified.",
}


def findings(breaches: Sequence[str], checks: Sequence[Mapping[str, Any]]) -> tuple[str, str]:
    """Give the causes of the breaches as one clause, and their fixes as sentences."""
    found = [(check["cause"], check["fix"]) for check in checks if check["cause"] is not None]
    if not found:  # format 2 kept the codes alone
        fix = "Fit or certify again, to be told the fix."
        stated = (ASSUMED.get(code, code).removesuffix(".") for code in breaches)
        found = [(f'the condition "{text}" was broken', fix) for text in stated]
    causes, fixes = (dict.fromkeys(part) for part in zip(*found, strict=True))
    return "; ".join(causes), " ".join(fixes)


def breach_notice(breaches: Sequence[str], checks: Sequence[Mapping[str, Any]]) -> str:
    """Say that a certificate is no guarantee, why, and what to do."""
    return "This is not a guarantee, so every bound is trivial: {}. {}".format(
        *findings(breaches, checks)
    )
