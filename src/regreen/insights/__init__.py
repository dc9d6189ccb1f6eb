"""The living list of a pipeline's problems: detectors, and the life cycle of what they find."""
