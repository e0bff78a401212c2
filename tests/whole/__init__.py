"""The installed command as a process, on real sandboxes."""
