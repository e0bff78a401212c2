"""Slide decks from Markdown outlines. All but `outline` need the `media` extra."""
