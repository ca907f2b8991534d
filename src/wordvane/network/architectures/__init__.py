"""What goes into the network: each architecture turns a window into hidden rows."""
