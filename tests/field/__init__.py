"""Inputs of the kinds that people who run such bots meet, each with its right outcome."""
