"""The model for raw tables: an encoder, and a stack of four members.

A *member* is a module with two functions. ``train`` gives a plain record and the member's scores
on held-out rows, and ``scores`` evaluates a record on new rows.

This package imports pandas and skrub, so import it when it is first needed.
"""
