"""What people and the model do during a run."""
