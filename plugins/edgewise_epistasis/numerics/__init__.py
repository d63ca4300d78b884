"""The compiled parts of the scans. They see arrays and nothing else."""
