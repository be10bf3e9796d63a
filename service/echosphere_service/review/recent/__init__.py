"""The newest echoes with their decisions, kept so that they can be labelled and shown."""
