"""Who may ask, approve and stop, and what no model or secret gets past."""
