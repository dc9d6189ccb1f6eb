"""What a model may ask for. Each tool is a typed function, and is run only through `box.GuardedToolbox`."""
