"""What a plugin's plots share with the core's: colours, safe labels and a few marks."""

from edgewise.output.plots.drawing import *  # noqa: F403
