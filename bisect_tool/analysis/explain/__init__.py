"""From a found commit to its cause, through more probes. It starts at `explainer.Explainer`."""
