"""Where torch's binaries come from: wheels, or builds made here."""
