"""The files in deploy/, as the tools that use them read them."""
