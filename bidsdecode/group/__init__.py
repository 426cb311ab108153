"""Inference over participants, from what the participant level saved."""
