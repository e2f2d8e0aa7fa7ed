"""Source builds: making them, naming them and sharing them."""
