"""Published wheels: listing them, choosing those that fit, finding their commits and installing them."""
