"""What the host says about a change's tests."""
