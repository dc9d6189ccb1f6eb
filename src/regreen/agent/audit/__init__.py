"""Reading an investigation back: as a trace, as spans, or by running it again."""
