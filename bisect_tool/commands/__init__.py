"""What the commands do, each as one function."""
