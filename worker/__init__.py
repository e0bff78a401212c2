"""Doing the job. A worker holds no credential but the model's, and writes to nothing but the ledger.

Start with `loop`, which is one turn. `job` sets a turn up, from the `kit` and `settings` that all of them share.

What it commits    journal, lead_journal, outcome, unfinished
What a model sees  prompt, context/, memory/, skills/, goal/
Tools              toolbox, tools/. Behind them: commands, backgrounds, repo_writes, RPC calls, delegation/, search/,
                   decks/
Its files          workspace, edits, files, file_locks, commits, submodules, placeholders, mounted, arrivals,
                   retention
Surviving a disk   safekeeping, scratch, losses, untold
Running commands   workbench, sandbox/, building/, web/, registries/
"""
