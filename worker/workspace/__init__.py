"""A ticket's files on a host: its checkout, the edits to it, $SCRATCH and $REPOS."""
