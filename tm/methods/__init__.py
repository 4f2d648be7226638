"""The ways to choose modes for a signal, and what they share.

A method is a generator ``(problem, counts, progress)`` of modes in growing number. `greedy` and
`unwinding` choose each pole once; `n_best` and `damped` keep moving theirs, as `joint` directs.
`stopping` runs a method until a rule is met, `auto` compares them, `batches` feeds them a batch in
chunks, and `product` applies them to each axis of an image.

Arrays are ``(n_groups, n_channels, length)``. The channels of a group share their poles, and
groups are independent.
"""
