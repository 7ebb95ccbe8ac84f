"""Certify on more rows than memory holds.

`Blocks` cuts a Dask array, a Dask frame or a memory map into blocks of rows. Each block shrinks to
a `Summary`, whose tallies count the rows that have one outcome, and summaries merge. A fit trains
on a `Draw` of the rows that memory does hold, and all the others are its hold-out.
"""
