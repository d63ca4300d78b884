"""Files and Python objects become typed tables here, and nowhere else."""
