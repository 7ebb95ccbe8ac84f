"""Reports: a stored certificate in, words out.

Everything here takes the dict of ``Certificate.to_dict``. `_report` decides what to say, `_layout`
sets it as text or HTML, and `_codes` words the assumptions. Figures round against the model.
"""
