"""Looking at models: a local page, the JSON interface behind it, and plots."""
