"""Language models: counted, neural and mixed."""
