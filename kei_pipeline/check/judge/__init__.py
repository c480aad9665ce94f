"""The judge: a model checks the rules that no guard covers.

Rules become `questions`, and a target is split into `chunks`, each with its `context`. The `plan`
pairs them, and groups the pairs that are not cached into `shards`, which a `pool` of servers
answers: a local model one at a time (`yes_no`), and any other model in a `batch`. `session` runs
these steps, after the model's `calibration`.
"""
