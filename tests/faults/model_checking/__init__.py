"""A state machine over the ledger, judged by a model of what is promised.

Its transactions never overlap. It leaves out Slack, triage, observe mode, budgets and git.
"""
