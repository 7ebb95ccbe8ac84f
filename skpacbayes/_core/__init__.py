"""The core: rows, δ, and the contract that every certified estimator keeps.

A `Sample` is the training data, split blindly into *prior rows*, which may shape anything, and
*bound rows*, on which the bound is computed. A `Task` says which risks are to be bounded, and
shares δ out among `Scope`s: one for each application of an inequality. An estimator returns a
`Fitted` (arrays) and its `Proof` (a `Certifier` that bounds a scope), and `install` turns the
two into fitted attributes and a certificate. Nothing here knows any one method.
"""
