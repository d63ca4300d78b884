"""What works on any run."""
