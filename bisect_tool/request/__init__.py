"""What the user asked for, and how a run's folder keeps it."""
