"""Package registries, read through the host so that no sandbox can write to them or holds their credentials.

`settings` has those that the operator lists, `host` those of the host's own clients, and `defaults` joins them for
set-up. `gateway` answers a sandbox with what `fetcher` reads, and `clients` points the sandbox's programs at it.
"""
