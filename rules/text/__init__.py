"""Reading people's messages: mentions, commands, quotes and edits."""
