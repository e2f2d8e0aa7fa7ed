"""A --test that changes between the ends."""
