"""Published wheels: listing them, choosing those that fit, and finding their commits."""
