"""Events, policy, commands and decisions. Pure: no I/O and no clock.

Start with `routing.decide`. It takes an `Event`, the `Policy` and a `Situation`, and gives a `Verdict`, or raises
`FactNeeded` for the router to look something up and ask again.
"""
