"""Reports: a stored certificate in, words out.

Everything here takes the dict of ``Certificate.to_dict``. `_report` decides what to say, and
`_layout` sets it as text or HTML. `_claims` words the claims, `_codes` the assumptions, and
`_advice` says what would help a weak claim. Figures round against the model.
"""
