"""Adapters to outside programs and libraries."""
