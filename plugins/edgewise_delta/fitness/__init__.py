"""Genetic interactions from the fitness of single and double mutants."""
