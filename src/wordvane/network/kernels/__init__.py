"""The compiled arithmetic of one SGD step, which every architecture and sparse loss shares."""
