"""Drug interactions from dose matrices."""
