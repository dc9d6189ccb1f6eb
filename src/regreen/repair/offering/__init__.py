"""From a failed run to a fix on the code host, and on to green.

A `Repair` is saved after every move, and every move is safe to repeat: `choosing` and `starting` find
the failure, `attempting` makes a patch, `delivering` offers it as `policy` allows, and `watching` reads CI.
"""
