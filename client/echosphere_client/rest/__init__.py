"""The REST clients. Each call is described once, for both."""
