"""The core: rows, δ, and the values that pass between a method and the driver.

A `Sample` is the training data, split blindly into *prior rows*, which may shape anything, and
*bound rows*, on which the bound is computed. A `Task` says which risks are to be bounded, and
shares δ out among `Scope`s: one for each application of an inequality. A `Method` trains on a
sample, and returns a `Fitted` (arrays) with its `Proof` (a `Certifier` that bounds a scope).
`issue_certificate` writes the bounds up. Nothing here knows any one method.
"""
