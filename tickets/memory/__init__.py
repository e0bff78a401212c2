"""Facts that outlive their ticket. Whatever writes one calls `facts.lock` first, after any ticket's lock."""
