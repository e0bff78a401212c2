"""Events, policy, commands and decisions. Pure: no I/O and no clock.

Start with `routing.decide`. It takes an `Event`, the `Policy` and a `Situation`, and gives a `Verdict`, or raises
`FactNeeded` for the router to look something up and ask again.

Values            events, facts, decisions, rulings
The policy        policy, validation, scope, standing (a rule's `writes`), protected
Reading a text    mentions, commands, addressing, copies (of our own posts)
Who may do what   matching, access, reading (of other repositories)
Which repository  repositories, spanning, renames
Nobody asked      unprompted
Saying why        trials, hints
"""
